package launch

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
)

// noteMemoryKill needs the lock of the run's meter.
func (s *step) noteMemoryKill(kill cgroup.Kill, kills int) {
	r := s.run
	m := &s.meter
	cause := &job.Cause{Kind: job.ByMemory, Node: r.node, Step: &s.spec.ID, Process: cmp.Or(kill.Process, m.largest.Name)}
	line := memoryLine(r.job, s.spec.ID, kills)
	r.readMemory(r.meter.memory.now)
	// Whoever is killed at a limit has reached it, even if the samples missed that.
	switch kill.Limit {
	case cgroup.StepLimit:
		cause.StepLimit = true
		cause.Limit = s.grant.Memory
		cause.Peak = max(m.memory.peak, cause.Limit)
	case cgroup.JobLimit:
		cause.Limit = r.grant.memory
		cause.Peak = max(m.memory.peak, r.meter.memory.peak, cause.Limit)
	case cgroup.NodeLimit:
		// The cause has no Limit, which is how an older release, that drops NodeFull, knows to blame the node.
		cause.NodeFull = true
		cause.Peak = max(m.memory.peak, r.meter.memory.peak)
		line = fullNodeLine(r.job, s.spec.ID, kills)
	}
	m.kill = cause
	s.change(func() { s.notice(line, sentenceLine(r.job, cause)) })
}

// fullNodeLine is memoryLine without the words that make workflow tools ask for more memory.
func fullNodeLine(j *job.Job, step job.StepID, kills int) string {
	return fmt.Sprintf("slurmstepd: error: Detected %d oom-kill event(s) in StepId=%d.%s.", kills, j.ID, step)
}

func (s *step) memoryCause() *job.Cause {
	s.run.meter.Lock()
	defer s.run.meter.Unlock()
	return s.meter.kill
}

// killForMemory does the kernel's work where there is no memory controller: it kills the largest process.
func (r *run) killForMemory(steps []*step, held job.Bytes) {
	over := func(used job.Bytes, l cgroup.Limits) bool { return l.Memory > 0 && used > l.Memory+l.Swap }
	limit := cgroup.JobLimit
	if !over(held, r.grant.Limits) {
		limit = cgroup.StepLimit
		steps = slices.DeleteFunc(steps, func(s *step) bool { return !over(s.meter.usage.Memory, s.grant.Limits) })
	}
	if len(steps) == 0 {
		return
	}
	s := slices.MaxFunc(steps, func(a, b *step) int {
		return cmp.Compare(a.meter.largest.Resident, b.meter.largest.Resident)
	})
	victim := s.meter.largest
	// The sample may have taken long enough for the victim to exit, and for a stranger to get its pid.
	if now, found := cgroup.Inspect(victim.PID); !found || now.Started != victim.Started {
		return
	}
	if unix.Kill(victim.PID, unix.SIGKILL) == nil && s.meter.kill == nil {
		s.noteMemoryKill(cgroup.Kill{Process: victim.Name, Limit: limit}, 1)
	}
}
