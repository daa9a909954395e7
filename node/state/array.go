package state

// An array is several job records. Its waiting elements share one, or a few if they have come to differ, and each
// element that has started has its own.

import (
	"slices"

	"skerry/job"
	"skerry/node/schema"
)

// arrayState follows an array as a whole. It outlives the elements that have been forgotten, until the last one is.
type arrayState struct {
	// failed is the indexes of the elements that ended badly, and worst is the ended element with the worst exit.
	failed indexSet
	worst  *job.Job
	// submitted is the indexes that the array was given. It is empty for one that was submitted in format 1.
	submitted job.Indexes
	// pathFailures counts, by node, the elements in a row that failed there for a path. It is never changed in place.
	pathFailures map[string]int

	// The rest is derived from the array's records.
	records idSet
	shared  idSet
	byIndex map[int]job.ID // These are the records of single elements.
	// waiting is the elements that have not started, and unfinished is those that have not ended.
	waiting    indexSet
	unfinished indexSet
}

// arrayStateOf finds an array's state, or makes it.
func (s *State) arrayStateOf(id job.ID) *arrayState {
	if s.arrays[id] == nil {
		s.arrays[id] = &arrayState{records: idSet{}, shared: idSet{}, byIndex: map[int]job.ID{}}
	}
	return s.arrays[id]
}

// submissionID is the id that sbatch printed for a job: its array's, or else its own.
func submissionID(j *job.Job) job.ID {
	if j.Array != nil {
		return j.Array.ID
	}
	return j.ID
}

// index adds one of the array's records to what is derived from them, or removes it.
func (a *arrayState) index(j *job.Job, present bool) {
	if present {
		a.records[j.ID] = struct{}{}
	} else {
		delete(a.records, j.ID)
	}
	switch {
	case j.Array.Shared() && present:
		a.shared[j.ID] = struct{}{}
	case j.Array.Shared():
		delete(a.shared, j.ID)
	case present:
		a.byIndex[j.Array.Index] = j.ID
	default:
		delete(a.byIndex, j.Array.Index)
	}
}

// noteProgress notes how far a record's elements have got. Old is nil for a new record.
// Elements keep their state when they move between records, so a record that keeps its state has nothing to note.
func (a *arrayState) noteProgress(old, j *job.Job) {
	waits := j.State == job.Pending
	if old == nil || waits != (old.State == job.Pending) {
		a.waiting.include(j.Array.Indexes(), waits)
	}
	if old == nil || j.State.Ended() != old.State.Ended() {
		a.unfinished.include(j.Array.Indexes(), !j.State.Ended())
	}
}

// recordsFor lists, in order, the records that may hold some of the indexes. With no index, it lists them all.
// It goes through the indexes or through the records, whichever are fewer.
func (a *arrayState) recordsFor(indexes job.Indexes) []job.ID {
	if named := indexes.Len(); named == 0 || named > len(a.byIndex) {
		return a.records.sorted()
	}
	ids := a.shared.sorted()
	for index := range indexes.All() {
		if id, found := a.byIndex[index]; found {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// noteArrayResult notes how elements ended, and takes that back when they are requeued or corrected.
func (s *State) noteArrayResult(old, j *job.Job) {
	hadEnded := old != nil && old.State.Ended()
	if j.Array == nil || !hadEnded && !j.State.Ended() {
		return
	}
	array := s.arrays[j.Array.ID]
	array.failed.include(j.Array.Indexes(), progressOf(j).failed)
	if array.worst != nil && array.worst.ID == j.ID {
		array.worst = nil
	}
	if j.State.Ended() && (array.worst == nil || Severity(j) > Severity(array.worst)) {
		array.worst = copyJob(j)
		array.worst.Steps = nil
	}
}

// Severity ranks ended elements, to pick the one that stands for an array.
func Severity(j *job.Job) int {
	if j.State == job.Completed {
		return 0
	}
	return 1 + j.Exit.Status()
}

// EndedArray returns the worst element of an array, or nil until all of its elements have ended.
func (s *State) EndedArray(id job.ID) (worst *job.Job, isArray bool) {
	array := s.arrays[id]
	switch {
	case array == nil:
		return nil, false
	case !array.unfinished.empty():
		return nil, true
	case array.worst == nil:
		return s.jobs[array.records.sorted()[0]], true
	}
	return array.worst, true
}

// ElementsOf lists the indexes of an array in the state. For one of format 1, that is all within its span.
func (s *State) ElementsOf(id job.ID) (elements job.Indexes, isArray bool) {
	array := s.arrays[id]
	if array == nil {
		return nil, false
	}
	if len(array.submitted) > 0 {
		return array.submitted, true
	}
	for record := range array.records { // Any record will do, since they all have the same span.
		span := s.jobs[record].Array
		return job.Indexes{{First: span.Min, Last: span.Max, Step: 1}}, true
	}
	return nil, true
}

// RefTo names one record and no other. Of an array, it names only the elements that the record stands for.
func RefTo(j *job.Job) job.Ref {
	if j.Array == nil {
		return job.Ref{ID: j.ID}
	}
	return job.Ref{ID: j.Array.ID, Indexes: j.Array.Indexes()}
}

// detach gives some elements of a shared record a record of their own, which the caller must put. It has a new id,
// unless they are all of the record's elements. Given any other job, detach only copies it.
func (s *State) detach(j *job.Job, indexes job.Indexes) *job.Job {
	if !j.Array.Shared() {
		return copyJob(j)
	}
	part := copyJob(j)
	part.Array = new(*j.Array)
	rest := copyJob(j)
	rest.Array = new(*j.Array)
	if indexes.Len() == 1 {
		part.Array.Index = indexes[0].First
		part.Array.Waiting = nil
		rest.Array.Waiting = j.Array.Waiting.Without(part.Array.Index)
	} else {
		part.Array.Waiting = indexes
		rest.Array.Waiting = j.Array.Waiting.Subtract(indexes)
		if s.inFormat1() {
			rest.Array.Waiting = writtenOut(rest.Array.Waiting)
		}
	}
	if len(rest.Array.Waiting) == 0 {
		return part
	}
	s.putRest(j, rest)
	s.LastJob = s.NextJob()
	part.ID = s.LastJob
	s.shareScript(j.ID, part.ID)
	return part
}

// putRest stores what a shared record keeps after a detach. A plan detaches many elements from one record, each
// right after the one before. That makes one change in the effects, which would otherwise keep every set in between.
func (s *State) putRest(old, rest *job.Job) {
	earlier, found := s.restChanges[rest.ID]
	s.put(rest)
	changes := s.effects.Changes
	latest := len(changes) - 1
	if found && changes[earlier].New == old {
		changes[earlier].New = rest
		s.effects.Changes = changes[:latest]
		return
	}
	s.restChanges[rest.ID] = latest
}

// checkDetach refuses to take a result of Select out of its record, if that would scatter either part over too many
// ranges. A record that format 1 has left with more than the limit may keep as many as it has.
func (s *State) checkDetach(selected *job.Job) *schema.Error {
	j := s.jobs[selected.ID]
	if s.inFormat1() || j == selected || !j.Array.Shared() {
		return nil
	}
	part := selected.Array.Indexes()
	rest := j.Array.Waiting.Subtract(part)
	if max(len(part), len(rest)) <= max(job.MaxIndexRanges, len(j.Array.Waiting)) {
		return nil
	}
	return invalid("that would scatter the elements of array %d over more than %d ranges, which is the limit; "+
		"name plain ranges, or the whole array", j.Array.ID, job.MaxIndexRanges)
}

// detachSelected is detach for a result of Select.
func (s *State) detachSelected(selected *job.Job) *job.Job {
	j := s.jobs[selected.ID]
	if j == selected {
		return copyJob(j)
	}
	return s.detach(j, selected.Array.Indexes())
}
