package state

import (
	"slices"

	"skerry/job"
)

// PastResult is how a job or a whole array ended. The leader puts it in an entry that sets a dependency, since the job
// may be gone from the state by then, and Apply never reads history.
type PastResult struct {
	Failed bool `json:"failed,omitzero"`
	// Failures is the elements of an array that failed. In format 1 they are listed one by one, as Indexes.
	Failures job.Indexes `json:"failures,omitzero" format:"2"`
	Indexes  []int       `json:"indexes,omitzero"`
}

// PastResults holds them by the id of the job or the array.
type PastResults map[job.ID]PastResult

// NewPastResult describes an end in the given format.
func NewPastResult(format int, failed bool, failures job.Indexes) PastResult {
	if format < 2 {
		return PastResult{Failed: failed, Indexes: slices.Collect(failures.All())}
	}
	return PastResult{Failed: failed, Failures: failures}
}

// failures is the elements that failed, in whichever format they are held.
func (p PastResult) failures() job.Indexes {
	if len(p.Indexes) > 0 {
		return job.IndexesOf(slices.Clone(p.Indexes))
	}
	return p.Failures
}

// failedAmong reports whether any of some elements failed. With none named or none known, it goes by the whole.
func (p PastResult) failedAmong(indexes job.Indexes) bool {
	if len(indexes) == 0 || len(p.Indexes) == 0 && len(p.Failures) == 0 {
		return p.Failed
	}
	if len(p.Failures) > 0 {
		return indexes.Overlaps(p.Failures)
	}
	from, _ := slices.BinarySearch(p.Indexes, indexes.First())
	for _, index := range p.Indexes[from:] {
		if index > indexes.Last() {
			break
		}
		if indexes.Has(index) {
			return true
		}
	}
	return false
}

// PastOf tells whether the state has a job or an array, and how it ended. The result is nil until it has.
func (s *State) PastOf(id job.ID) (result *PastResult, known bool) {
	if array := s.arrays[id]; array != nil {
		if !array.unfinished.empty() {
			return nil, true
		}
		return new(NewPastResult(s.Format, !array.failed.empty(), array.failed.all())), true
	}
	j := s.jobs[id]
	if j == nil || !j.State.Ended() {
		return nil, j != nil
	}
	return &PastResult{Failed: j.State != job.Completed}, true
}
