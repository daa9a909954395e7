package sched

import (
	"math/bits"

	"skerry/job"
)

// fingerprint is a 64-bit hash that stands for part of a request during one pass.
type fingerprint uint64

func (f fingerprint) with(n int) fingerprint {
	high, low := bits.Mul64(uint64(f)^uint64(n)^0x9e3779b97f4a7c15, 0xd1342543de82ef95)
	return fingerprint(high ^ low)
}

func (f fingerprint) withText(texts ...string) fingerprint {
	for _, text := range texts {
		for i := range len(text) {
			f = f.with(int(text[i]))
		}
		f = f.with(-1)
	}
	return f.with(-2)
}

func lineKey(j *job.Job, part *partition, z *size) fingerprint {
	s := &j.Request.Shape
	f := fingerprint(0).with(part.index<<1 | flag(z.wantsGPUs()))
	if len(j.Request.Partitions) > 1 {
		f = f.withText(j.Request.Partitions...)
	}
	if len(j.Request.Reservation)+len(s.GPUType)+len(s.Constraint)+len(s.Nodes)+len(s.Exclude)+len(s.Layout.Hosts) > 0 {
		f = f.withText(j.Request.Reservation, s.GPUType, s.Constraint).withText(s.Nodes...).withText(s.Exclude...).withText(s.Layout.Hosts...)
	}
	if len(j.Avoid) > 0 {
		f = f.withText("avoid").withText(j.Avoid...)
	}
	return f
}

// kindOf is equal for jobs that fit in exactly the same places, given the same time.
func (p *pass) kindOf(j *job.Job, e *entry, f fingerprint) fingerprint {
	s := &j.Request.Shape
	three := func(a, b, c int) int { return a<<42 | b<<21 | c } // Counts take 21 bits.
	f = f.with(three(s.MinNodes, s.MaxNodes, s.Tasks)).with(three(s.TasksPerNode, s.CPUsPerTask, s.MinCPUs)).
		with(three(s.GPUs, s.GPUsPerNode, s.GPUsPerTask)).with(int(s.MemPerNode)).with(int(s.MemPerCPU)).
		with(flag(s.Overcommit) | flag(s.AllMemory)<<1 | flag(s.SpanIslands)<<2 | flag(s.Spread)<<3 | flag(s.Layout.Kind == job.Arbitrary)<<4)
	if s.TasksPerCore+s.TasksPerSock+s.TasksPerGPU+s.CPUsPerGPU+s.ThreadsPerCore+s.Switches+len(s.Exclusive) > 0 || s.MemPerGPU > 0 {
		switches := s.Switches
		if left := s.SwitchWait - p.waited(e); s.SwitchWait > 0 && left <= 0 {
			switches = 0
		} else if s.SwitchWait > 0 {
			p.wakeIn(left)
		}
		f = f.with(three(s.TasksPerCore, s.TasksPerSock, s.TasksPerGPU)).with(three(s.CPUsPerGPU, s.ThreadsPerCore, switches)).
			with(int(s.MemPerGPU)).withText(string(s.Exclusive))
	}
	if asked, _ := e.partition.timeFor(j); e.unusual || asked > e.partition.maxTime() {
		f = f.with(int(j.Request.TimeLimit)).with(int(j.Request.TimeMin)).with(int(j.Request.Deadline.Unix()))
	}
	if e.unusual || p.limited || len(e.partition.Groups) > 0 {
		f = f.withText(j.User.GroupNames...)
	}
	// Any job's --exclusive=user, even one that starts later in this pass, tells one owner from another.
	f = f.with(int(j.User.UID))
	return f
}
