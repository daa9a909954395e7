package sched

import (
	"encoding/binary"

	"skerry/job"
)

// key is an encoding of some values, to be looked up in a map. Keys that were built by the same calls are equal
// only if all their values are.
type key []byte

func (k key) numbers(numbers ...int64) key {
	for _, n := range numbers {
		k = binary.AppendUvarint(k, uint64(n))
	}
	return k
}

func (k key) flags(flags ...bool) key {
	for _, set := range flags {
		if set {
			k = append(k, 1)
		} else {
			k = append(k, 0)
		}
	}
	return k
}

func (k key) texts(texts ...string) key {
	k = binary.AppendUvarint(k, uint64(len(texts)))
	for _, text := range texts {
		k = binary.AppendUvarint(k, uint64(len(text)))
		k = append(k, text...)
	}
	return k
}

// lineKey is equal for jobs that compete for the same nodes. It lasts until the next key is made.
func (p *pass) lineKey(j *job.Job, part *partition, z *size) key {
	s := &j.Request.Shape
	k := p.key[:0].numbers(int64(part.index)).flags(z.wantsGPUs())
	if len(j.Request.Partitions) > 1 {
		k = k.texts(j.Request.Partitions...)
	} else {
		k = k.texts()
	}
	k = k.texts(j.Request.Reservation, s.GPUType, s.Constraint)
	p.key = k.texts(s.Nodes...).texts(s.Exclude...).texts(s.Layout.Hosts...).texts(j.Avoid...)
	return p.key
}

// kindKey is equal for jobs that fit in exactly the same places, given the same time.
// It lasts until the next key is made.
func (p *pass) kindKey(e *entry) key {
	j := p.snapshot.Pending[e.index]
	s := &j.Request.Shape
	switches := s.Switches
	if s.SwitchWait > 0 && p.waited(e) >= s.SwitchWait {
		switches = 0
	}
	// Any job's --exclusive=user, even one that starts later in this pass, tells one owner from another.
	k := p.key[:0].numbers(int64(e.line), int64(j.User.UID))
	for _, count := range [...]int{
		s.MinNodes, s.MaxNodes, s.Tasks, s.TasksPerNode, s.TasksPerCore, s.TasksPerSock, s.TasksPerGPU,
		s.CPUsPerTask, s.CPUsPerGPU, s.MinCPUs, s.ThreadsPerCore, s.GPUs, s.GPUsPerNode, s.GPUsPerTask, switches,
	} {
		k = k.numbers(int64(count))
	}
	k = k.numbers(int64(s.MemPerNode), int64(s.MemPerCPU), int64(s.MemPerGPU))
	k = k.flags(s.Overcommit, s.AllMemory, s.SpanIslands, s.Spread)
	k = k.texts(string(s.Exclusive), string(s.Layout.Kind))

	asked, _ := e.partition.timeFor(j)
	timesMatter := e.unusual || asked > e.partition.maxTime()
	k = k.flags(timesMatter)
	if timesMatter {
		k = k.numbers(int64(j.Request.TimeLimit), int64(j.Request.TimeMin), j.Request.Deadline.Unix())
	}
	if e.unusual || p.limited || len(e.partition.Groups) > 0 {
		k = k.texts(j.User.Name).texts(j.User.GroupNames...)
	}
	p.key = k
	return k
}
