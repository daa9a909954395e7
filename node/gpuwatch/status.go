package gpuwatch

// This file turns the reading of a card, and the supervisors' answer to it, into the card's status.

import (
	"cmp"
	"slices"
	"strings"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

const (
	// maxOutsiders bounds the processes that a heartbeat names for one card.
	maxOutsiders = 4
	// opaqueMemory is more than a driver keeps for itself on a card without processes.
	opaqueMemory = 256 * topology.MiB
)

// desktopPrograms are the beginnings of the names of display servers and their companions. Many of them compute a
// little, and so are listed beside real work.
var desktopPrograms = []string{
	"Xorg", "Xwayland", "Xvnc", "gnome-", "mutter", "kwin", "plasmashell", "krunner", "ksmserver", "sddm", "gdm",
	"cinnamon", "xfwm4", "sway", "Hyprland", "weston", "cosmic-", "xdg-desktop-portal", "snapd-desktop-integration",
	"nautilus",
}

func isDesktop(process contract.GPUProcess) bool {
	return slices.ContainsFunc(desktopPrograms, func(name string) bool { return strings.HasPrefix(process.Name, name) })
}

// findUser returns the name of the user who runs a process, and reports whether the process exists here.
type findUser func(pid int) (name string, exists bool)

// newReading is what the supervisors are told of a card. It looks up who runs each process.
func newReading(id topology.GPUID, c *card, userOf findUser) contract.GPUReading {
	reading := contract.GPUReading{Card: id, Load: c.load, Used: c.used, Processes: slices.Clone(c.processes)}
	reading.Opaque = c.unlisted != "" || len(c.processes) == 0 && c.used > opaqueMemory
	for i := range reading.Processes {
		process := &reading.Processes[i]
		var exists bool
		process.User, exists = userOf(process.PID)
		reading.Opaque = reading.Opaque || !exists
	}
	return reading
}

// cardHistory is what the status of a card needs of its earlier readings.
type cardHistory struct {
	// missing lists the processes of the last reading that did not exist here.
	missing []int
	// attributed says that some process on the card has been found in a job.
	attributed bool
}

// status describes a card. Without a complete answer from the supervisors, any process may be a job's.
//
// A process that does not exist here has usually just ended. One that stays is in another PID namespace, as all are for
// a daemon in a container. Until some job's process has been recognised, that may be so of the jobs' too.
func (h *cardHistory) status(r *contract.GPUReading, owners contract.GPUOwners, complete bool) contract.GPUStatus {
	status := contract.GPUStatus{Card: r.Card, Read: true, Load: r.Load, Used: r.Used}
	for _, hold := range owners.Holds {
		if hold.Card == r.Card {
			status.Runs = append(status.Runs, hold.Use)
		}
	}
	slices.SortFunc(status.Runs, func(a, b contract.RunOnGPU) int { return cmp.Compare(a.Run.Job, b.Run.Job) })
	missingBefore := h.missing
	h.missing = nil
	var unknownMemory job.Bytes
	for _, process := range r.Processes {
		isOwned := slices.Contains(owners.PIDs, process.PID)
		h.attributed = h.attributed || isOwned
		if isOwned || isDesktop(process) || !complete {
			continue
		}
		if process.User == "" {
			h.missing = append(h.missing, process.PID)
			if !slices.Contains(missingBefore, process.PID) {
				continue
			}
			unknownMemory += process.Memory
		}
		status.OutsideMemory += process.Memory
		status.Outsiders = append(status.Outsiders, process)
	}
	if len(status.Runs) > 0 && unknownMemory > 0 && !h.attributed {
		status.Unread = "its driver lists processes by ids that do not exist here, as it does in a container"
	}
	status.Outsiders = largest(status.Outsiders)
	return status
}

func largest(processes []contract.GPUProcess) []contract.GPUProcess {
	slices.SortStableFunc(processes, func(a, b contract.GPUProcess) int { return cmp.Compare(b.Memory, a.Memory) })
	return processes[:min(len(processes), maxOutsiders)]
}
