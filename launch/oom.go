package launch

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
)

// noteMemoryKill needs the lock of the run's meter.
func (s *step) noteMemoryKill(process string, kills int) {
	r, m := s.run, &s.meter
	cause := &job.Cause{Kind: job.ByMemory, Node: r.node, Step: &s.spec.ID, Process: cmp.Or(process, m.largest.Name), Peak: m.memory.peak}
	// The kernel acts a few pages short of a limit.
	if own := s.grant.Memory; own > 0 && (max(m.memory.peak, m.memory.kernelPeak) >= own-own/20 || !s.group.HasPeak()) {
		cause.Limit, cause.StepLimit = own, true
	} else {
		r.readMemory(r.meter.memory.now)
		cause.Limit, cause.Peak = r.grant.memory, max(cause.Peak, r.meter.memory.peak)
	}
	if s.group.Can(cgroup.Memory) && !s.group.HasPeak() { // The samples have most likely missed it.
		cause.Peak = max(cause.Peak, cause.Limit)
	}
	m.kill = cause
	s.change(func() { s.notice(memoryLine(r.job, s.spec.ID, kills), sentenceLine(r.job, cause)) })
}

func (s *step) memoryCause() *job.Cause {
	s.run.meter.Lock()
	defer s.run.meter.Unlock()
	return s.meter.kill
}

// killForMemory does the kernel's work where there is no memory controller: it kills the largest process.
func (r *run) killForMemory(steps []*step, held job.Bytes) {
	over := func(used job.Bytes, l cgroup.Limits) bool { return l.Memory > 0 && used > l.Memory+l.Swap }
	if !over(held, r.grant.Limits) {
		steps = slices.DeleteFunc(steps, func(s *step) bool { return !over(s.meter.usage.Memory, s.grant.Limits) })
	}
	if len(steps) == 0 {
		return
	}
	s := slices.MaxFunc(steps, func(a, b *step) int { return cmp.Compare(a.meter.largest.Resident, b.meter.largest.Resident) })
	if victim := s.meter.largest; victim.PID > 0 && unix.Kill(victim.PID, unix.SIGKILL) == nil && s.meter.kill == nil {
		s.noteMemoryKill(victim.Name, 1)
	}
}
