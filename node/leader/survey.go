package leader

// This file finds out how far the jobs that a reference names have got, for `skerry wait` and `skerry rerun`.

import (
	"slices"

	"skerry/job"
	"skerry/node/state"
)

// survey is what a reference names, as sets of indexes. A job that is no array has the one index 0.
type survey struct {
	ref job.Ref
	// live is the state's records that the reference names. For several elements of an array in the state, array
	// takes its place, so that the cost does not grow with them.
	live  []*job.Job
	array *state.ArrayProgress

	// complete sets the rest.

	// record stands for them all. It is the one with the array's own id if that is among them, since that one waited
	// longest, and so has seen every update.
	record *job.Job
	// lastEnded is the one in history that ended last. It is nil if history was not read.
	lastEnded                        *job.Job
	all, waiting, unfinished, failed job.Indexes
}

// beginSurvey takes what the state knows. If the sets need not be exact, it spares an array of format 1 the reading
// of its history.
func (c *Core) beginSurvey(ref job.Ref, mustBeExact bool) *survey {
	s := &survey{ref: ref}
	if ref.Indexes.Len() != 1 {
		s.array = c.state.ProgressOfArray(ref.ID)
	}
	if s.array == nil || mustBeExact && !s.array.IsExact {
		s.array = nil
		s.live = c.state.Select(ref)
	}
	return s
}

// complete runs without the lock. It fails if the reference names nothing.
func (s *survey) complete(history History) error {
	if s.array != nil {
		s.record = s.array.Record
		s.all = s.array.Elements
		if len(s.ref.Indexes) > 0 {
			s.all = s.all.Intersect(s.ref.Indexes)
		}
		s.waiting, s.unfinished, s.failed = s.array.Among(s.all)
	} else if err := s.addUpRecords(history); err != nil {
		return err
	}
	if len(s.all) == 0 {
		return state.UnknownJob(s.ref)
	}
	return nil
}

// addUpRecords goes through the live records, and through history for any that have left the state.
func (s *survey) addUpRecords(history History) error {
	isLive := map[job.ID]bool{}
	for _, j := range s.live {
		isLive[j.ID] = true
		s.add(j)
	}
	namesOne := len(s.live) == 1 && (s.live[0].Array == nil || s.ref.Indexes.Len() == 1 || s.isByOwnID(s.live[0]))
	if !namesOne {
		err := searchHistory(history, s.ref, func(j *job.Job) bool {
			if !isLive[j.ID] {
				s.add(j)
				s.lastEnded = laterEnded(s.lastEnded, j)
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	for _, ranges := range []*job.Indexes{&s.all, &s.waiting, &s.unfinished, &s.failed} {
		*ranges = job.Union(*ranges)
	}
	return nil
}

// isByOwnID reports whether the reference names an element by its own id, and not by its array's.
func (s *survey) isByOwnID(element *job.Job) bool { return element.Array.ID != s.ref.ID }

// add leaves the sets as ranges in no order, which Union then joins.
func (s *survey) add(j *job.Job) {
	if s.record == nil || j.ID == s.ref.ID {
		s.record = j
	}
	indexes := job.IndexesOf([]int{0})
	if j.Array != nil {
		indexes = j.Array.Indexes()
	}
	s.all = append(s.all, indexes...)
	if j.State == job.Pending {
		s.waiting = append(s.waiting, indexes...)
	}
	if !j.State.Ended() {
		s.unfinished = append(s.unfinished, indexes...)
	} else if j.State != job.Completed {
		s.failed = append(s.failed, indexes...)
	}
}

// namesWholeArray may be called once the survey is complete.
func (s *survey) namesWholeArray() bool {
	return s.record.Array != nil && len(s.ref.Indexes) == 0 && !s.isByOwnID(s.record)
}

// lacksElements reports whether a whole array was named, of which history has dropped a part.
func (s *survey) lacksElements() bool {
	return s.namesWholeArray() && s.all.Len() < s.record.Array.Size()
}

// laterEnded returns the job that ended later. The first may be nil.
func laterEnded(first, other *job.Job) *job.Job {
	if first == nil || other.Ended.After(first.Ended) {
		return other
	}
	return first
}

// firstRanges returns at most so many of a set's ranges.
func firstRanges(indexes job.Indexes, count int) job.Indexes {
	return slices.Clip(indexes[:min(len(indexes), count)])
}
