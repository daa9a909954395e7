package state

// With --dependency=aftercorr, each element of an array waits for its counterpart: the element of another array that
// has the same index. So the waiting array's shared record is split as the counterparts end. The elements whose
// counterparts ended alike stay together in one record, and the work grows with the records, not with the elements.

import (
	"slices"

	"skerry/job"
)

// counterparts is some elements of an array that have ended, and what that means for those that wait for them.
type counterparts struct {
	array   job.ID
	indexes job.Indexes
	verdict job.Verdict
}

func counterpartsOf(ended *job.Job) counterparts {
	verdict := job.Never
	if ended.State == job.Completed {
		verdict = job.Met
	}
	return counterparts{array: ended.Array.ID, indexes: ended.Array.Indexes(), verdict: verdict}
}

// decides reports whether a condition waits for elements of this array.
func (c counterparts) decides(condition job.Condition) bool {
	return condition.Kind == job.AfterCorr && condition.On.ID == c.array && condition.Status == ""
}

// splitWaiters passes the verdicts on to every shared record that waits for those elements.
func (s *State) splitWaiters(ended []counterparts) {
	for _, group := range groupCounterparts(ended) {
		for _, id := range s.followers.of(group.array) {
			for _, part := range s.split(id, group) {
				s.recheckDependency(part, nil)
			}
		}
	}
}

// groupCounterparts joins those of one array and verdict, so that each waiter is looked at once.
// The groups are in the order of their first members.
func groupCounterparts(ended []counterparts) []counterparts {
	type key struct {
		array   job.ID
		verdict job.Verdict
	}
	var keys []key
	parts := map[key][]job.Indexes{}
	for _, c := range ended {
		k := key{c.array, c.verdict}
		if parts[k] == nil {
			keys = append(keys, k)
		}
		parts[k] = append(parts[k], c.indexes)
	}
	groups := make([]counterparts, len(keys))
	for i, k := range keys {
		groups[i] = counterparts{array: k.array, indexes: job.Union(parts[k]...), verdict: k.verdict}
	}
	return groups
}

// split takes the elements that the counterparts decide out of a shared record.
// It returns the records that it has made, or whose conditions it has changed.
func (s *State) split(record job.ID, ended counterparts) (parts []job.ID) {
	j := s.jobs[record]
	dependency := &j.Request.Dependency
	undecided := j.State == job.Pending && j.Array.Shared() && dependency.Verdict() == ""
	if !undecided || !slices.ContainsFunc(dependency.Conditions, ended.decides) {
		return nil
	}
	decided := ended.indexes.Intersect(j.Array.Waiting)
	if len(decided) == 0 {
		return nil
	}
	conditions := slices.Clone(dependency.Conditions)
	for i, condition := range conditions {
		if ended.decides(condition) {
			conditions[i].Status = ended.verdict
		}
	}
	after := job.Dependency{Conditions: conditions, Any: dependency.Any}
	staysQueued := after.Verdict() != job.Never || dependency.Keep
	merging := staysQueued && len(s.arrays[j.Array.ID].records) > mergeAbove
	if merging && s.mergeIntoSibling(j, decided, conditions) {
		return s.cutScattered(record)
	}
	part := s.detach(j, decided)
	if merging {
		part = withElements(part, decided) // Even one element makes a shared record, which later ones can join.
	}
	part.Request.Dependency.Conditions = conditions
	s.putOrCancel(part)
	return slices.Concat([]job.ID{part.ID}, s.cutScattered(part.ID), s.cutScattered(record))
}

// cutScattered moves the lowest elements of a waiting record to new ones, until it is within the limit on ranges, and
// returns the new records. Counterparts with a stride leave a range between each two, and nobody is there to refuse.
func (s *State) cutScattered(record job.ID) (cuts []job.ID) {
	for {
		j := s.jobs[record]
		if j.State != job.Pending || len(j.Array.Waiting) <= job.MaxIndexRanges {
			return cuts
		}
		cut := s.detach(j, slices.Clone(j.Array.Waiting[:job.MaxIndexRanges]))
		s.put(cut)
		cuts = append(cuts, cut.ID)
	}
}

// splitByEnded splits a shared record whose dependency has just been set, and returns all of its parts.
func (s *State) splitByEnded(record job.ID, past PastResults) []job.ID {
	j := s.jobs[record]
	parts := []job.ID{record}
	if !j.Array.Shared() {
		return parts
	}
	splitAll := func(ended counterparts) {
		for _, id := range parts {
			for _, part := range s.split(id, ended) {
				if part != id {
					parts = append(parts, part)
				}
			}
		}
	}
	seen := map[job.ID]bool{}
	for _, condition := range j.Request.Dependency.Conditions {
		array := condition.On.ID
		if condition.Kind != job.AfterCorr || seen[array] {
			continue
		}
		seen[array] = true
		ended, failed := s.endedAmong(array, j.Array.Waiting, past)
		splitAll(counterparts{array: array, indexes: ended.Subtract(failed), verdict: job.Met})
		splitAll(counterparts{array: array, indexes: failed, verdict: job.Never})
	}
	return parts
}

// endedAmong finds which of some indexes have ended in an array, and which of those failed. It finds none if the
// verdict on the whole serves every element, because the id is no array's or because all of the array succeeded.
func (s *State) endedAmong(id job.ID, indexes job.Indexes, past PastResults) (ended, failed job.Indexes) {
	array := s.arrays[id]
	if array == nil {
		failures := past[id].failures()
		if s.jobs[id] != nil || len(failures) == 0 {
			return nil, nil
		}
		return indexes, indexes.Intersect(failures)
	}
	if array.unfinished.empty() && array.failed.empty() {
		return nil, nil
	}
	// An element with no counterpart waits for the whole array.
	existing, _ := s.ElementsOf(id)
	paired := indexes.Intersect(existing)
	ended = paired.Subtract(array.unfinished.among(paired))
	return ended, array.failed.among(ended)
}
