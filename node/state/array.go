package state

import (
	"maps"

	"skerry/job"
)

// tally follows an array as a whole. It outlives elements that have been forgotten.
type tally struct {
	failed indexSet // The indexes of elements that ended badly.
	worst  *job.Job // The ended element with the worst exit.
	// submitted is the indexes that the array was given. It is empty for one that was submitted in format 1.
	submitted job.Indexes
	// pathFailures counts, by node, the elements in a row that failed there for a path. It is never changed in place.
	pathFailures map[string]int

	// Derived from the array's records.
	records, shared idSet
	elements        map[int]job.ID
	waiting, open   int // Elements that have not started, and have not ended.
}

func (s *State) tallyOf(array job.ID) *tally {
	if s.arrays[array] == nil {
		s.arrays[array] = &tally{failed: indexSet{}, records: idSet{}, shared: idSet{}, elements: map[int]job.ID{}}
	}
	return s.arrays[array]
}

// indexesOf lists the elements that a record of an array stands for.
func indexesOf(j *job.Job) job.Indexes {
	if j.Array.Shared() {
		return j.Array.Waiting
	}
	return job.IndexesOf([]int{j.Array.Index})
}

func (s *State) indexElement(j *job.Job, present bool) {
	if j.Array == nil {
		return
	}
	t := s.tallyOf(j.Array.ID)
	count := indexesOf(j).Len()
	switch {
	case present && j.Array.Shared():
		t.records[j.ID] = struct{}{}
		t.shared[j.ID] = struct{}{}
	case present:
		t.records[j.ID] = struct{}{}
		t.elements[j.Array.Index] = j.ID
	default:
		count = -count
		delete(t.records, j.ID)
		delete(t.shared, j.ID)
		if !j.Array.Shared() {
			delete(t.elements, j.Array.Index)
		}
	}
	if j.State == job.Pending {
		t.waiting += count
	}
	if !j.State.Ended() {
		t.open += count
	}
}

// countElements notes how elements ended, and takes that back when they are requeued or corrected.
func (s *State) countElements(old, j *job.Job) {
	if j.Array == nil || !j.State.Ended() && (old == nil || !old.State.Ended()) {
		return
	}
	t := s.arrays[j.Array.ID]
	if j.State.Ended() && j.State != job.Completed {
		t.failed.add(indexesOf(j))
	} else {
		t.failed.remove(indexesOf(j))
	}
	if t.worst != nil && t.worst.ID == j.ID {
		t.worst = nil
	}
	if j.State.Ended() && (t.worst == nil || Severity(j) > Severity(t.worst)) {
		t.worst = edit(j)
		t.worst.Steps = nil
	}
}

// Severity ranks ended elements, to pick the one that stands for an array.
func Severity(j *job.Job) int {
	if j.State == job.Completed {
		return 0
	}
	return 1 + j.Exit.Status()
}

// EndedArray returns the worst element of an array whose elements have all ended.
func (s *State) EndedArray(id job.ID) (worst *job.Job, isArray bool) {
	t := s.arrays[id]
	if t == nil || t.open > 0 {
		return nil, t != nil
	}
	if t.worst == nil {
		return s.jobs[t.records.sorted()[0]], true
	}
	return t.worst, true
}

// ElementsOf lists the indexes of an array in the state. For one of format 1, that is all within its span.
func (s *State) ElementsOf(array job.ID) (elements job.Indexes, isArray bool) {
	t := s.arrays[array]
	if t == nil {
		return nil, false
	}
	if len(t.submitted) > 0 {
		return t.submitted, true
	}
	for id := range t.records { // Every record has the same span.
		a := s.jobs[id].Array
		return job.Indexes{{First: a.Min, Last: a.Max, Step: 1}}, true
	}
	return nil, true
}

// RefTo names a record and no other: of an array, only the elements that it stands for.
func RefTo(j *job.Job) job.Ref {
	if j.Array == nil {
		return job.Ref{ID: j.ID}
	}
	return job.Ref{ID: j.Array.ID, Indexes: indexesOf(j)}
}

// detach gives elements of a shared record a record of their own, which the caller must put.
// With them all, that is the same record. Any other job it only copies.
func (s *State) detach(j *job.Job, indexes job.Indexes) *job.Job {
	part := edit(j)
	if !j.Array.Shared() {
		return part
	}
	array := *j.Array
	left := *j.Array
	part.Array = &array
	array.Waiting = indexes
	if indexes.Len() == 1 {
		array.Index = indexes[0].First
		array.Waiting = nil
		left.Waiting = left.Waiting.Without(array.Index)
	} else {
		left.Waiting = left.Waiting.Subtract(indexes)
	}
	if len(left.Waiting) > 0 {
		rest := edit(j)
		rest.Array = &left
		s.put(rest)
		s.LastJob++
		part.ID = s.LastJob
		s.programs[part.ID] = maps.Clone(s.programs[j.ID])
	}
	return part
}

// detachSelected is detach for a result of Select.
func (s *State) detachSelected(selected *job.Job) *job.Job {
	j := s.jobs[selected.ID]
	if j == selected {
		return edit(j)
	}
	return s.detach(j, indexesOf(selected))
}
