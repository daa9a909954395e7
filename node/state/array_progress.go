package state

// This file says how far an array has got, at a cost that does not grow with its elements.

import (
	"slices"

	"skerry/job"
)

// ArrayProgress is a copy of an array's sets of indexes. It is quick to take, and may be read without a lock.
type ArrayProgress struct {
	// Record is one of the array's records. It is the one with the array's own id, if the state still has that.
	Record *job.Job
	// Elements is all of them if IsExact. Format 1 does not note which they are, and it is then their whole span.
	Elements job.Indexes
	IsExact  bool

	waiting, unfinished, failed []job.Indexes
}

// ProgressOfArray returns nil unless the state has an array with this id.
func (s *State) ProgressOfArray(id job.ID) *ArrayProgress {
	array := s.arrays[id]
	if array == nil {
		return nil
	}
	record := s.jobs[id]
	if record == nil {
		record = s.jobs[array.records.sorted()[0]]
	}
	elements, _ := s.ElementsOf(id)
	// A set replaces its chunks and never changes one, so copies of the lists will do.
	return &ArrayProgress{
		Record:     record,
		Elements:   elements,
		IsExact:    elements.Len() == record.Array.Size(),
		waiting:    slices.Clone(array.waiting.chunks),
		unfinished: slices.Clone(array.unfinished.chunks),
		failed:     slices.Clone(array.failed.chunks),
	}
}

// Among returns those of some indexes that wait, that have not ended, and that ended without completing.
func (p *ArrayProgress) Among(indexes job.Indexes) (waiting, unfinished, failed job.Indexes) {
	among := func(chunks []job.Indexes) job.Indexes { return indexes.Intersect(slices.Concat(chunks...)) }
	return among(p.waiting), among(p.unfinished), among(p.failed)
}

// UnfinishedPart finds a part of what a reference names that has not ended. Asking again about that part is cheap,
// however scattered the reference is.
func (s *State) UnfinishedPart(ref job.Ref) (part job.Ref, found bool) {
	array := s.arrays[ref.ID]
	switch {
	case array == nil:
		j := s.jobs[ref.ID]
		return ref, j != nil && len(ref.Indexes) == 0 && !j.State.Ended()
	case len(ref.Indexes) == 0:
		return ref, !array.unfinished.empty()
	}
	index, found := array.unfinished.lastAmong(ref.Indexes)
	return job.Ref{ID: ref.ID, Indexes: job.IndexesOf([]int{index})}, found
}
