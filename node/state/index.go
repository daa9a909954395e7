package state

import (
	"slices"

	"skerry/job"
)

// edit copies a job for changing. The copy shares its slices and pointers with the original.
func edit(j *job.Job) *job.Job {
	c := *j
	return &c
}

// current finds a job that is still in the given run.
func (s *State) current(run job.Run) *job.Job {
	if j := s.jobs[run.Job]; j != nil && j.Attempt == run.Attempt {
		return j
	}
	return nil
}

// put stores a job. Every change goes through here, so indexes, history and dependencies cannot fall behind.
func (s *State) put(j *job.Job) {
	old := s.jobs[j.ID]
	s.store(old, j)
	if !j.Allocation.Booked() {
		delete(s.signals, j.ID)
	}
	s.countElements(old, j)
	s.effects.Changes = append(s.effects.Changes, Change{old, j})
	if j.State.Ended() {
		s.archive(j, false)
	}
	if old == nil || old.State != j.State {
		s.wakeWaiters(old, j)
	}
}

func (s *State) archive(j *job.Job, rerun bool) {
	s.LastRow++
	s.effects.Rows = append(s.effects.Rows, Row{Number: s.LastRow, Rerun: rerun, Job: j})
}

// store replaces a job, or with nil drops it, in the table and the derived indexes.
func (s *State) store(old, j *job.Job) {
	if old != nil {
		s.index(old, false)
		if j == nil || s.rosterOf(old) != s.rosterOf(j) {
			s.rosterOf(old).remove(old.ID)
		}
		delete(s.jobs, old.ID)
	}
	if j != nil {
		j.IndexOpenSteps()
		s.index(j, true)
		s.rosterOf(j).set(j)
		s.jobs[j.ID] = j
	}
}

func (s *State) rosterOf(j *job.Job) *roster {
	switch {
	case j.State == job.Pending:
		return &s.pending
	case j.Allocation.Booked():
		return &s.booked
	}
	return &s.ended
}

func (s *State) index(j *job.Job, present bool) {
	for _, node := range Involved(j) {
		mark(s.involved, node, j.ID, present)
	}
	s.indexElement(j, present)
	s.indexDependency(j, present)
}

// Involved lists the nodes that have orders about a job, with repeats. It accepts nil.
func Involved(j *job.Job) []string {
	if j == nil {
		return nil
	}
	var nodes []string
	for i := range j.Allocation {
		if !j.Allocation[i].Released {
			nodes = append(nodes, j.Allocation[i].Node)
		}
	}
	for _, p := range Watched(j) {
		nodes = append(nodes, p.Node)
	}
	return nodes
}

// Watched lists the users' processes whose end would change a job.
func Watched(j *job.Job) []job.Process {
	var watched []job.Process
	if j.Owner != nil && stoppable(j) {
		watched = append(watched, *j.Owner)
	}
	for step := range j.OpenSteps() {
		if step.Owner != nil && step.State == job.Running && step.Stop == nil {
			watched = append(watched, *step.Owner)
		}
		if l := step.Launcher; l != nil && !l.Gone {
			watched = append(watched, l.Process)
		}
	}
	return watched
}

func (s *State) forget(ids []job.ID) {
	for _, id := range ids {
		j := s.jobs[id]
		if j == nil || s.rosterOf(j) != &s.ended {
			continue
		}
		s.store(j, nil)
		delete(s.programs, id)
		if j.Array != nil && len(s.arrays[j.Array.ID].records) == 0 {
			delete(s.arrays, j.Array.ID)
		}
		s.effects.Changes = append(s.effects.Changes, Change{Old: j})
	}
}

// Select finds the jobs that a reference names, in the order of their ids. Of an
// array's shared record it gives a copy with only the elements named.
func (s *State) Select(ref job.Ref) []*job.Job {
	t := s.arrays[ref.ID]
	if t == nil {
		if j := s.jobs[ref.ID]; j != nil && len(ref.Indexes) == 0 {
			return []*job.Job{j}
		}
		return nil
	}
	var ids []job.ID
	switch named := ref.Indexes.Len(); {
	case named == 0 || named > len(t.elements):
		ids = t.records.sorted()
	default:
		ids = t.shared.sorted()
		for i := range ref.Indexes.All() {
			if id, found := t.elements[i]; found {
				ids = append(ids, id)
			}
		}
		slices.Sort(ids)
	}
	var selected []*job.Job
	for _, id := range ids {
		if j := ref.Select(s.jobs[id]); j != nil {
			selected = append(selected, j)
		}
	}
	return selected
}
