package sched

// This file lists the fields of a job that bear on where it fits. A field that is missing here would let the prefilter
// rule a job out because a different one failed, so a test tries every field of job.Job.

import (
	"encoding/binary"

	"skerry/job"
)

// key is an encoding of some values, to be looked up in a map. Keys that were built by the same calls are equal
// only if all their values are.
type key []byte

func (k key) number(n int64) key { return binary.AppendUvarint(k, uint64(n)) }

func (k key) flag(set bool) key {
	if set {
		return append(k, 1)
	}
	return append(k, 0)
}

func (k key) text(text string) key { return append(k.number(int64(len(text))), text...) }

func (k key) texts(texts []string) key {
	k = k.number(int64(len(texts)))
	for _, text := range texts {
		k = k.text(text)
	}
	return k
}

// backfillKey is equal for the jobs of one backfill class: they may use the same nodes and GPUs, and ask for the same
// kinds of resources. It lasts until the next key is made.
func (p *pass) backfillKey(j *job.Job, first *partition, z *size) key {
	s := j.Request.Shape()
	var severalPartitions []string
	if len(j.Request.Partitions) > 1 {
		severalPartitions = j.Request.Partitions
	}
	k := p.keyBuffer[:0].number(int64(first.index)).texts(severalPartitions).text(j.Request.Reservation)
	k = k.text(s.Constraint).texts(s.Nodes).texts(s.Exclude).texts(s.Layout.Hosts).texts(j.Avoid)
	k = k.flag(z.wantsWholeGPUs()).text(s.GPUType).number(z.leastGPUMemory).flag(j.Request.Container != nil)
	for _, q := range s.Resources {
		k = k.text(string(q.Resource))
	}
	p.keyBuffer = k
	return k
}

// equivalenceKey is equal for jobs that fit in exactly the same places, given the same time.
// It lasts until the next key is made.
func (p *pass) equivalenceKey(q *queuedJob) key {
	j := q.job
	s := *j.Request.Shape()
	s.Switches = maxSwitchesOf(p.now, j)
	s.Layout.Plane = 0 // It only numbers the ranks.
	// Any job's --exclusive=user, even one that starts later in this pass, tells one owner from another.
	// The member stands for the owner and the account.
	k := p.keyBuffer[:0].number(int64(q.class)).number(int64(q.member)).flag(q.mayBeCut)
	for _, count := range s.Counts() {
		k = k.number(int64(count))
	}
	for _, size := range s.MemorySizes() {
		k = k.number(int64(size))
	}
	for _, quantity := range s.Resources { // Their names are in the class.
		k = k.number(quantity.Amount)
	}
	k = k.flag(s.Overcommit).flag(s.AllMemory).flag(s.SpanIslands).flag(s.Spread)
	k = k.text(string(s.Exclusive)).flag(s.Layout.Kind == job.Arbitrary)

	// A failure keeps the times for which it holds. That is not enough if the times asked for can get the job refused.
	timesMatter := q.hasOtherTerms || q.partition.timeFor(j).limit > q.partition.maxTime()
	k = k.flag(timesMatter)
	if timesMatter {
		k = k.number(int64(j.Request.TimeLimit)).number(int64(j.Request.TimeMin)).number(j.Request.Deadline.Unix())
	}
	if q.hasOtherTerms || p.hasLimits || !q.partition.IsForEveryone() {
		k = k.text(j.User.Name).texts(j.User.GroupNames)
	}
	p.keyBuffer = k
	return k
}
