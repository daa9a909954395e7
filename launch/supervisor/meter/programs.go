package meter

// This file finds the program that did most of a step's work.

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/launch/cgroup"
	"skerry/launch/protocol"
)

const (
	// maxPrograms bounds the names that a step's CPU time is sorted into. Later ones are left out.
	maxPrograms = 1024
	// maxComm is the length at which the kernel cuts a process's name.
	maxComm = 15
)

// programs sums CPU time by the name of the program, from one look at a step's processes to the next.
type programs struct {
	lastLook map[int]cgroup.Process // The key is the pid.
	cpu      map[string]time.Duration
}

func (p *programs) add(processes []cgroup.Process) {
	if p.cpu == nil {
		p.cpu = map[string]time.Duration{}
	}
	look := make(map[int]cgroup.Process, len(processes))
	for _, process := range processes {
		look[process.PID] = process
		used := process.OwnCPU
		if before := p.lastLook[process.PID]; before.Started == process.Started {
			used -= before.OwnCPU
		}
		_, known := p.cpu[process.Name]
		hasRoom := known || len(p.cpu) < maxPrograms
		if hasRoom && !isLauncher(process.Name) {
			p.cpu[process.Name] += used
		}
	}
	p.lastLook = look
}

// busiest is empty if no program was seen. Of several with the same time, it is the first by name.
func (p *programs) busiest() string {
	var busiest string
	for _, name := range slices.Sorted(maps.Keys(p.cpu)) {
		if busiest == "" || p.cpu[name] > p.cpu[busiest] {
			busiest = name
		}
	}
	return busiest
}

// isLauncher reports whether a program only starts others.
func isLauncher(name string) bool {
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish":
		return true
	case "srun", "skerry", "prterun", "prted", "orterun", "orted":
		return true
	case protocol.SupervisorName, protocol.SupervisorComm: // A task has this name until it runs its program.
		return true
	}
	return strings.HasPrefix(name, "mpirun") || strings.HasPrefix(name, "mpiexec") || strings.HasPrefix(name, "hydra_")
}

// fullName restores a name that the kernel may have cut, from the path of the process's executable.
func fullName(pid int, name string) string {
	if len(name) != maxComm {
		return name
	}
	executable, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe") // Without it, the short name stays.
	if base := filepath.Base(executable); strings.HasPrefix(base, name) {
		return base
	}
	return name
}
