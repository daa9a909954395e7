package state

import (
	"maps"
	"slices"

	"skerry/job"
	"skerry/node/schema"
)

// An entry is applied by the rules of the format that it was written in. So a stored log replays to
// the state that it gave at first, and voters of two releases agree. A change to what Apply does with
// an entry needs a new format, unless only a field of that format can bring it about.
//
// This file holds what format 1 does otherwise. Nothing here may change.

// inFormat1 reports whether the entry that is being applied is of format 1.
func (s *State) inFormat1() bool { return s.entryFormat < 2 }

// writtenOut turns a set in normal form into format 1's, which has a stride only if the whole set has it.
func writtenOut(indexes job.Indexes) job.Indexes {
	if len(indexes) == 1 {
		return indexes
	}
	return indexes.Runs()
}

// selectedInFormat1 gives a result of Select the form of format 1, if it is a part of a shared record.
func (s *State) selectedInFormat1(selected *job.Job) *job.Job {
	if selected == nil || selected == s.jobs[selected.ID] || !selected.Array.Shared() {
		return selected
	}
	part := copyJob(selected)
	part.Array = new(*selected.Array)
	part.Array.Waiting = writtenOut(selected.Array.Waiting)
	return part
}

// awaitedInFormat1 is format 1's awaited, in which an array has a counterpart for every index.
func (s *State) awaitedInFormat1(j *job.Job, condition *job.Condition) job.Ref {
	if wantsCounterpart(j, condition) && s.arrays[condition.On.ID] != nil {
		return job.Ref{ID: condition.On.ID, Indexes: j.Array.Indexes()}
	}
	return s.awaited(j, condition)
}

// pair is an element of a shared record whose aftercorr counterpart has ended.
type pair struct {
	record job.ID
	index  int
}

// queueWaiters is how format 1 notes a change: at once, and element by element.
func (s *State) queueWaiters(j *job.Job) {
	s.work.recheck = append(s.work.recheck, s.waiters.of(j.ID)...)
	if j.Array == nil {
		return
	}
	corresponds := func(c job.Condition) bool { return c.Kind == job.AfterCorr && c.On.ID == j.Array.ID }
	for _, id := range s.waiters.of(j.Array.ID) {
		waiter := s.jobs[id]
		conditions := waiter.Request.Dependency.Conditions
		if j.State.Ended() && waiter.Array.Shared() && slices.ContainsFunc(conditions, corresponds) {
			for i := range j.Array.Indexes().All() {
				s.work.pairs = append(s.work.pairs, pair{id, i})
			}
		}
		s.work.recheck = append(s.work.recheck, id)
	}
}

// separateEnded is format 1's splitByEnded, which gives each element a record of its own.
func (s *State) separateEnded(id job.ID, past PastResults) {
	j := s.jobs[id]
	for _, c := range j.Request.Dependency.Conditions {
		if c.Kind != job.AfterCorr || !j.Array.Shared() {
			continue
		}
		if whole := s.progress(c.On, past); whole.ended && !whole.failed {
			continue
		}
		for i := range j.Array.Waiting.All() {
			element := job.Ref{ID: c.On.ID, Indexes: job.IndexesOf([]int{i})}
			if s.spans(c.On.ID, i) && s.progress(element, past).ended {
				s.separate(id, i, past)
			}
		}
	}
}

// spans is false for an index outside an array's range, which is the same in all of its records.
func (s *State) spans(array job.ID, index int) bool {
	if state := s.arrays[array]; state != nil {
		for id := range state.records {
			a := s.jobs[id].Array
			return a.Min <= index && index <= a.Max
		}
	}
	return true
}

// separate rechecks one element of a shared record by itself, if it is still in there.
func (s *State) separate(record job.ID, index int, past PastResults) {
	if j := s.jobs[record]; j.State == job.Pending && j.Array.Shared() && j.Array.Waiting.Has(index) {
		element := s.detach(j, job.IndexesOf([]int{index}))
		s.put(element)
		s.recheckDependency(element.ID, past)
	}
}

// changeGPUsInFormat1 is changeGPUs for a state of format 1, which knows a GPU only by its index.
func (n *Node) changeGPUsInFormat1(indexes []int, notice *schema.Notice) {
	if notice == nil {
		isNamed := func(index int) bool { return slices.Contains(indexes, index) }
		n.OffGPUs = slices.DeleteFunc(slices.Clone(n.OffGPUs), isNamed)
		n.GPUDrains = maps.Clone(n.GPUDrains)
		maps.DeleteFunc(n.GPUDrains, func(index int, _ schema.Notice) bool { return isNamed(index) })
		return
	}
	n.OffGPUs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.OffGPUs, indexes))))
	drains := map[int]schema.Notice{}
	maps.Copy(drains, n.GPUDrains)
	for _, index := range indexes {
		drains[index] = *notice
	}
	n.GPUDrains = drains
}

// hasFreeGPUsInFormat1 is format 1's hasFreeDevices, which compares indexes and knows no other device.
func (s *State) hasFreeGPUsInFormat1(n *Node, wanted *job.NodeAlloc) bool {
	for held := range s.bookedOn(n) {
		if intersect(held.GPUs, wanted.GPUs) {
			return false
		}
	}
	return true
}
