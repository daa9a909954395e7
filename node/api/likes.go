package api

import (
	"bytes"
	"slices"
	"time"
	"unsafe"

	"skerry/job"
)

// like stands for a job that is the same as the one before it in all but these.
// A long queue is mostly sweeps, and encoding each job whole was most of what squeue cost.
type like struct {
	_         struct{} `cbor:",toarray"`
	After     int      // The index, among the jobs that are sent whole, of the last one before it.
	ID        job.ID
	Submitted int64 // In Unix nanoseconds.
	Priority  int64
	Name      string
}

func (l *like) applyTo(j *job.Job) {
	j.ID = l.ID
	j.Submitted = time.Unix(0, l.Submitted)
	j.Wait.Priority = l.Priority
	j.Request.Name = l.Name
}

// Add appends a copy of j, which it may change, in a shorter form if it can. [Call.Decode] gives every job back whole.
func (l *JobList) Add(j *job.Job) {
	if n := len(l.Jobs); n > 0 && j.State == job.Pending {
		last := l.Jobs[n-1]
		submitted := j.Submitted
		own := like{After: n - 1, ID: j.ID, Submitted: submitted.UnixNano(), Priority: j.Wait.Priority, Name: j.Request.Name}
		j.ID = last.ID
		j.Submitted = last.Submitted
		j.Wait.Priority = last.Wait.Priority
		j.Request.Name = last.Request.Name
		if identical(j, last) {
			l.Likes = append(l.Likes, own)
			return
		}
		own.applyTo(j)
		j.Submitted = submitted
	}
	l.Jobs = append(l.Jobs, new(*j))
}

// identical compares memory, since reflect.DeepEqual costs as much as encoding. So j first takes over the
// texts of last that equal its own. A text or list that is left out here can only make a job go whole.
func identical(j, last *job.Job) bool {
	r := &j.Request
	lastR := &last.Request
	share(&j.State, last.State)
	share(&j.Hold, last.Hold)
	share(&j.Partition, last.Partition)
	share(&j.User.Name, last.User.Name)
	share(&r.Account, lastR.Account)
	share(&r.QOS, lastR.QOS)
	share(&r.Shape.Exclusive, lastR.Shape.Exclusive)
	share(&r.Shape.Constraint, lastR.Shape.Constraint)
	share(&r.Shape.GPUType, lastR.Shape.GPUType)
	if slices.Equal(r.Partitions, lastR.Partitions) {
		r.Partitions = lastR.Partitions
	}
	memory := func(j *job.Job) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(j)), unsafe.Sizeof(*j)) }
	return bytes.Equal(memory(j), memory(last))
}

func share[T ~string](text *T, other T) {
	if *text == other {
		*text = other
	}
}

func (l *JobList) unfold() {
	if len(l.Likes) == 0 {
		return
	}
	all := make([]*job.Job, 0, len(l.Jobs)+len(l.Likes))
	made := make([]job.Job, len(l.Likes))
	next := 0
	for i, whole := range l.Jobs {
		for all = append(all, whole); next < len(made) && l.Likes[next].After == i; next++ {
			made[next] = *whole
			l.Likes[next].applyTo(&made[next])
			all = append(all, &made[next])
		}
	}
	l.Jobs = all
	l.Likes = nil
}
