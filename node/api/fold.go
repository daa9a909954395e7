package api

// A long queue is mostly sweeps, whose jobs differ in little but their ids. So a listing sends the first of a series
// whole, and only the differences of the rest. Without that, squeue of 5,000 such jobs takes two fifths longer.

import (
	"reflect"
	"time"

	"skerry/job"
)

// foldedJob stands for a waiting job that is the same as an earlier one in all but these fields.
type foldedJob struct {
	_ struct{} `cbor:",toarray"`
	// After is the index of that earlier job among those that are sent whole.
	After     int
	ID        job.ID
	Submitted int64 // This is in Unix nanoseconds.
	Priority  int64
	Name      string
}

// AddFolded appends a job to the list, in a shorter form if it can. [Call.Decode] gives every job back whole.
func (l *JobList) AddFolded(j *job.Job) {
	last := len(l.Jobs) - 1
	if last < 0 || j.State != job.Pending || !differsOnlyInFoldedFields(*j, l.Jobs[last]) {
		l.Jobs = append(l.Jobs, j)
		return
	}
	l.Folded = append(l.Folded, foldedJob{
		After:     last,
		ID:        j.ID,
		Submitted: j.Submitted.UnixNano(),
		Priority:  j.Wait.Priority,
		Name:      j.Request.Name,
	})
}

func differsOnlyInFoldedFields(j job.Job, other *job.Job) bool {
	j.ID = other.ID
	j.Submitted = other.Submitted
	j.Wait.Priority = other.Wait.Priority
	j.Request.Name = other.Request.Name
	return reflect.DeepEqual(&j, other)
}

// unfold puts each folded job back among the whole ones.
func (l *JobList) unfold() {
	if len(l.Folded) == 0 {
		return
	}
	all := make([]*job.Job, 0, len(l.Jobs)+len(l.Folded))
	folded := l.Folded
	for i, whole := range l.Jobs {
		all = append(all, whole)
		for len(folded) > 0 && folded[0].After == i {
			all = append(all, folded[0].expand(*whole))
			folded = folded[1:]
		}
	}
	l.Jobs = all
	l.Folded = nil
}

func (f *foldedJob) expand(j job.Job) *job.Job {
	j.ID = f.ID
	j.Submitted = time.Unix(0, f.Submitted)
	j.Wait.Priority = f.Priority
	j.Request.Name = f.Name
	return &j
}
