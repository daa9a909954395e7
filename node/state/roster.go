package state

import (
	"slices"

	"skerry/job"
)

// roster keeps jobs in the order of their ids. A removal leaves a hole, so that
// cancelling a whole queue costs no more than listing it.
type roster struct {
	ids   []job.ID
	jobs  []*job.Job // Nil in a hole.
	holes int
	shown []*job.Job // The last list, until something changes.
}

func (r *roster) set(j *job.Job) {
	r.shown = nil
	at, found := slices.BinarySearch(r.ids, j.ID)
	if !found {
		r.ids, r.jobs = slices.Insert(r.ids, at, j.ID), slices.Insert(r.jobs, at, j)
		return
	}
	if r.jobs[at] == nil {
		r.holes--
	}
	r.jobs[at] = j
}

func (r *roster) remove(id job.ID) {
	at, found := slices.BinarySearch(r.ids, id)
	if !found || r.jobs[at] == nil {
		return
	}
	r.jobs[at] = nil
	r.shown = nil
	r.holes++
	if r.holes <= len(r.ids)/2 {
		return
	}
	r.jobs = slices.DeleteFunc(r.jobs, func(j *job.Job) bool { return j == nil })
	r.ids = r.ids[:len(r.jobs)]
	r.holes = 0
	for i, j := range r.jobs {
		r.ids[i] = j.ID
	}
}

func (r *roster) list() []*job.Job {
	if r.shown == nil {
		r.shown = make([]*job.Job, 0, len(r.jobs)-r.holes)
		for _, j := range r.jobs {
			if j != nil {
				r.shown = append(r.shown, j)
			}
		}
	}
	return r.shown
}
