package meter

// This file explains a kill for memory, and makes one where the kernel will not.

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
)

// MemoryKill returns the cause of the step's first kill for memory, or nil if there has been none.
func (s *Step) MemoryKill() *job.Cause {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.memoryKill
}

func (s *Step) noteMemoryKillLocked(kill cgroup.OOMKill, kills int) {
	s.memoryKill = s.explainKillLocked(kill)
	s.config.OnMemoryKill(s.memoryKill, kills)
}

func (s *Step) explainKillLocked(kill cgroup.OOMKill) *job.Cause {
	r := s.run
	cause := &job.Cause{
		Kind:    job.ByMemory,
		Node:    r.config.Node,
		Step:    &s.config.ID,
		Process: cmp.Or(kill.Process, s.largest.Name),
	}
	r.readMemoryLocked(r.memory.now)
	// Whoever is killed at a limit has reached it, even if the samples missed that.
	switch kill.Limit {
	case cgroup.StepLimit:
		cause.StepLimit = true
		cause.Limit = s.config.Limits.Memory
		cause.Peak = max(s.memory.peak, cause.Limit)
	case cgroup.JobLimit:
		cause.Limit = r.grant.Memory
		cause.Peak = max(s.memory.peak, r.memory.peak, cause.Limit)
	case cgroup.NodeLimit:
		// The cause has no Limit, which is how an older release, that drops NodeFull, knows to blame the node.
		cause.NodeFull = true
		cause.Peak = max(s.memory.peak, r.memory.peak)
	}
	return cause
}

// judgePeakLocked is for a node with no memory controller, where a process can go over the limit and come back between
// two samples. The kernel would have killed it, so the step ends as if it had.
func (s *Step) judgePeakLocked(peak job.Bytes) {
	var kill cgroup.OOMKill
	switch {
	case s.memoryKill != nil:
		return
	case exceeds(peak, s.config.Limits):
		kill.Limit = cgroup.StepLimit
	case exceeds(peak, s.run.grant.Limits):
		kill.Limit = cgroup.JobLimit
	default:
		return
	}
	s.memoryKill = s.explainKillLocked(kill)
	s.memoryKill.Process = "" // A task's exit does not tell which of its processes it was.
	s.memoryKill.Survived = true
	s.config.OnMemoryKill(s.memoryKill, 1)
}

// enforceMemoryLocked does the kernel's work where there is no memory controller. If the run or some of its steps are
// over their limit, it kills the largest process among them. used is the memory of all the steps together.
func (r *Run) enforceMemoryLocked(steps []*Step, used job.Bytes) {
	limit := cgroup.JobLimit
	if !exceeds(used, r.grant.Limits) {
		limit = cgroup.StepLimit
		steps = slices.DeleteFunc(steps, func(s *Step) bool { return !exceeds(s.usage.Memory, s.config.Limits) })
	}
	if len(steps) == 0 {
		return
	}
	s := slices.MaxFunc(steps, func(a, b *Step) int { return cmp.Compare(a.largest.Resident, b.largest.Resident) })
	victim := s.largest
	// The reading may have taken long enough for the victim to exit, and for another process to get its pid.
	if now, found := cgroup.Inspect(victim.PID); !found || now.Started != victim.Started {
		return
	}
	if err := unix.Kill(victim.PID, unix.SIGKILL); err == nil && s.memoryKill == nil {
		s.noteMemoryKillLocked(cgroup.OOMKill{Process: victim.Name, Limit: limit}, 1)
	}
}

func exceeds(used job.Bytes, limits cgroup.Limits) bool {
	return limits.Memory > 0 && used > limits.Memory+limits.Swap
}
