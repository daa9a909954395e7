package meter

// This file makes a kill for memory on request.

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
	"skerry/launch/protocol"
)

// KillForMemory does what would follow if the step's work had grown to its limit. It kills the process that would have
// grown or, with everyProcess, all of them. It reports false if the step has none.
func (s *Step) KillForMemory(everyProcess bool) bool {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	victim, found := s.findWorker()
	if s.finished || !found {
		return false
	}
	if everyProcess {
		s.config.Group.Signal(unix.SIGKILL)
	} else if err := unix.Kill(victim.PID, unix.SIGKILL); err != nil {
		return false
	}
	if s.memoryKill != nil {
		return true
	}
	kill := cgroup.OOMKill{Process: fullName(victim.PID, victim.Name), Limit: cgroup.JobLimit}
	limit := r.grant.Memory
	if s.config.Limits.Memory > 0 && s.config.Limits.Memory < limit {
		kill.Limit = cgroup.StepLimit
		limit = s.config.Limits.Memory
	}
	s.memory.peak = max(s.memory.peak, limit)
	r.memory.peak = max(r.memory.peak, limit)
	s.noteMemoryKillLocked(kill, 1)
	return true
}

// findWorker returns the step's largest process that does not only start others, or else its largest.
func (s *Step) findWorker() (worker cgroup.Process, found bool) {
	var all, workers []cgroup.Process
	for _, pid := range s.config.Group.Processes() {
		process, alive := cgroup.Inspect(pid)
		if !alive || process.Zombie || process.Name == protocol.SupervisorComm { // That one is still being started.
			continue
		}
		all = append(all, process)
		if !isLauncher(process.Name) {
			workers = append(workers, process)
		}
	}
	if len(workers) == 0 {
		workers = all
	}
	if len(workers) == 0 {
		return cgroup.Process{}, false
	}
	return slices.MaxFunc(workers, func(a, b cgroup.Process) int { return cmp.Compare(a.Resident, b.Resident) }), true
}
