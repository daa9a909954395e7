package report

// This file describes single GPUs, and finds what is wrong with them.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/topology"
)

// idleTooLong is how long a card may be held and idle before `skerry status` names it.
const idleTooLong = time.Hour

// Card is one GPU, as `skerry status` and the web page show it. Its sizes are in bytes.
type Card struct {
	Index int    `json:"index"`
	Model string `json:"model"`
	// State is free, shared, held or drained.
	State string `json:"state"`
	// Memory is zero if it is not known.
	Memory int64 `json:"memory"`
	// Free is what neither a job has booked nor a process outside jobs uses.
	Free int64 `json:"free"`
	// Used and Load, a percentage, are what the node last read. They are absent if it cannot.
	Used *int64 `json:"used,omitzero"`
	Load *int   `json:"load,omitzero"`
	// WholeOnly says why it offers no shares.
	WholeOnly string   `json:"whole_only,omitzero"`
	Jobs      []job.ID `json:"jobs"`
}

// These are the values of Card.State.
const (
	cardFree    = "free"
	cardShared  = "shared"
	cardHeld    = "held"
	cardDrained = "drained"
)

// cardsOf describes the GPUs that a node offers.
func cardsOf(n *api.Node) (cards []Card) {
	for index, gpu := range n.GPUs {
		state := gpuState(n, index)
		card := Card{
			Index:  index,
			Model:  gpu.Model,
			State:  cardState(n, index),
			Memory: int64(gpu.Memory),
			Load:   state.Status.Load,
			Jobs:   nonNilCopy(state.Jobs),
		}
		card.WholeOnly, _ = whyNoShares(gpu, &state.Status)
		if card.State == cardFree || card.State == cardShared {
			card.Free = int64(max(0, gpu.Memory-state.Shared-state.Status.OutsideMemory))
		}
		if state.Status.Read {
			card.Used = new(int64(state.Status.Used))
		}
		cards = append(cards, card)
	}
	return cards
}

// gpuState is zero if the leader is of the first release.
func gpuState(n *api.Node, index int) api.GPUState {
	if index >= len(n.GPUStates) {
		return api.GPUState{}
	}
	return n.GPUStates[index]
}

func cardState(n *api.Node, index int) string {
	switch {
	case slices.Contains(n.OffGPUs, index):
		return cardDrained
	case gpuState(n, index).Shared > 0:
		return cardShared
	case slices.Contains(n.UsedGPUs, index):
		return cardHeld
	}
	return cardFree
}

// whyNoShares is empty for a card that offers them. The remedy is empty too if the admin has chosen so.
func whyNoShares(gpu topology.GPU, status *contract.GPUStatus) (why, remedy string) {
	const noShares = "; to give its cards only whole, set gpu_sharing = false"
	switch {
	case gpu.WholeOnly == topology.SharingOff:
		return "sharing is off", ""
	case gpu.WholeOnly == topology.OneProcess:
		return "its compute mode admits one process at a time", "run `nvidia-smi -c DEFAULT` there" + noShares
	case !gpu.Shareable() || status.Unread != "":
		why = "its memory cannot be read by process"
		if status.Unread != "" {
			why += " (" + status.Unread + ")"
		}
		if gpu.Vendor == topology.AMD {
			return why, "the daemon must see /sys/class/kfd and the machine's processes" + noShares
		}
		return why, "`nvidia-smi --query-compute-apps=pid,used_memory --format=csv` must work for the daemon" + noShares
	}
	return "", ""
}

// addGPUProblems names the cards that do less than they could.
func (l *problemList) addGPUProblems(n *api.Node, logFormat int) {
	for index := range n.GPUs {
		status := gpuState(n, index).Status
		l.addOutsiders(n, index, &status)
		for _, idle := range status.Idle {
			if idle.For >= idleTooLong {
				what := fmt.Sprintf("GPU %d is held by job %d, which has left it idle for %s",
					index, idle.Run.Job, job.FormatDuration(idle.For.Truncate(time.Minute)))
				l.addOn(n.Name, what, "ask the job's owner; gpu_idle_limit on a partition ends such jobs")
			}
		}
	}
	if logFormat >= 2 && !n.Silent { // Format 1 has no shares, and does not record the cards' memory.
		l.addUnsharedGPUs(n)
	}
	for _, withheld := range n.WithheldGPUs {
		l.addWithheldGPU(n, withheld)
	}
}

func (l *problemList) addOutsiders(n *api.Node, index int, status *contract.GPUStatus) {
	if len(status.Outsiders) == 0 {
		return
	}
	var processes []string
	named := job.Bytes(0)
	for _, p := range status.Outsiders {
		details := []string{fmt.Sprint("pid ", p.PID), p.User, p.Memory.String()}
		details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" || detail == "0" })
		processes = append(processes, fmt.Sprintf("%s (%s)", cmp.Or(p.Name, "a process"), strings.Join(details, ", ")))
		named += p.Memory
	}
	if rest := status.OutsideMemory - named; rest > 0 {
		processes = append(processes, fmt.Sprintf("others (%s)", rest))
	}
	what := fmt.Sprintf("GPU %d is used outside any job by %s", index, job.JoinWords(processes, "and"))
	l.addOn(n.Name, job.Printable(what), "have its owner run it with srun; until then, shares get only the rest")
}

// addUnsharedGPUs makes one problem of the cards that offer no shares for the same reason.
func (l *problemList) addUnsharedGPUs(n *api.Node) {
	type reason struct{ why, remedy string }
	var reasons []reason
	indexes := map[reason][]string{}
	for index, gpu := range n.GPUs {
		status := gpuState(n, index).Status
		var r reason
		r.why, r.remedy = whyNoShares(gpu, &status)
		if r.remedy == "" || slices.Contains(n.OffGPUs, index) {
			continue
		}
		if indexes[r] == nil {
			reasons = append(reasons, r)
		}
		indexes[r] = append(indexes[r], fmt.Sprint(index))
	}
	for _, r := range reasons {
		l.addOn(n.Name, fmt.Sprintf("no shares of GPU %s: %s", strings.Join(indexes[r], ","), r.why), r.remedy)
	}
}

// addWithheldGPU is silent where nothing is amiss: about a processor's graphics beside a real card, and about the cards
// of other containers.
func (l *problemList) addWithheldGPU(n *api.Node, withheld topology.WithheldGPU) {
	gpu := withheld.GPU
	name := fmt.Sprintf("the %s at %s is not offered", cmp.Or(gpu.Model, "GPU"), gpu.Address)
	seemsComplete := len(n.GPUs) > 0 && n.Sick == nil
	switch {
	case withheld.Reason == topology.InMIGMode:
		l.addOn(n.Name, name+", since it is in MIG mode",
			fmt.Sprintf("run `nvidia-smi -i %s -mig 0` there, and share it with --gpu-mem", gpu.Address))
	case seemsComplete:
	case withheld.Reason == topology.NoDeviceFile:
		l.addOn(n.Name, fmt.Sprintf("%s, since %s does not exist", name, gpu.Path),
			"running nvidia-smi as root makes it, and nvidia-persistenced does so at each boot")
	case withheld.Reason == topology.DeviceUnknown:
		l.addOn(n.Name, name+", since only nvidia-smi lists it, and not /proc/driver/nvidia",
			"list the devices under `gpus` in [[nodes]], in nvidia-smi's order, or write gpus = []")
	}
}
