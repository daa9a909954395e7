package state

import (
	"slices"

	"skerry/job"
)

// jobList keeps jobs in the order of their ids. A removal only leaves a hole, so that cancelling a whole queue costs
// no more than listing it.
type jobList struct {
	ids   []job.ID
	jobs  []*job.Job // A hole is nil here, and keeps its id in ids.
	holes int
	// cached is the last result of all, until something changes.
	cached []*job.Job
}

func (l *jobList) len() int { return len(l.ids) - l.holes }

// set adds a job, or replaces the one with its id.
func (l *jobList) set(j *job.Job) {
	l.cached = nil
	i, found := slices.BinarySearch(l.ids, j.ID)
	if !found {
		l.ids = slices.Insert(l.ids, i, j.ID)
		l.jobs = slices.Insert(l.jobs, i, j)
		return
	}
	if l.jobs[i] == nil {
		l.holes--
	}
	l.jobs[i] = j
}

func (l *jobList) remove(id job.ID) {
	i, found := slices.BinarySearch(l.ids, id)
	if !found || l.jobs[i] == nil {
		return
	}
	l.cached = nil
	l.jobs[i] = nil
	l.holes++
	if l.holes > len(l.ids)/2 {
		l.compact()
	}
}

func (l *jobList) compact() {
	l.jobs = slices.DeleteFunc(l.jobs, func(j *job.Job) bool { return j == nil })
	l.ids = l.ids[:len(l.jobs)]
	for i, j := range l.jobs {
		l.ids[i] = j.ID
	}
	l.holes = 0
}

// all returns a slice that later changes leave alone.
func (l *jobList) all() []*job.Job {
	if l.cached != nil {
		return l.cached
	}
	l.cached = make([]*job.Job, 0, l.len())
	for _, j := range l.jobs {
		if j != nil {
			l.cached = append(l.cached, j)
		}
	}
	return l.cached
}
