package state

import (
	"slices"

	"skerry/job"
)

// An array that waits with aftercorr is split as its counterparts end. The elements whose counterparts
// ended alike stay together in one record, so the work grows with the records and not with the elements.

// counterparts is some elements of an array that have ended, and what that means for those that wait for them.
type counterparts struct {
	array   job.ID
	indexes job.Indexes
	verdict job.Verdict
}

func counterpartsOf(ended *job.Job) counterparts {
	c := counterparts{array: ended.Array.ID, indexes: indexesOf(ended), verdict: job.Never}
	if ended.State == job.Completed {
		c.verdict = job.Met
	}
	return c
}

func (c counterparts) decides(condition job.Condition) bool {
	return condition.Kind == job.AfterCorr && condition.On.ID == c.array && condition.Status == ""
}

// splitWaiters passes the verdicts on to every shared record that waits for those elements.
// The records that one entry has ended go together, so that each waiter is looked at once.
func (s *State) splitWaiters(ended []counterparts) {
	type key struct {
		array   job.ID
		verdict job.Verdict
	}
	var order []key
	parts := map[key][]job.Indexes{}
	for _, c := range ended {
		k := key{c.array, c.verdict}
		if parts[k] == nil {
			order = append(order, k)
		}
		parts[k] = append(parts[k], c.indexes)
	}
	for _, k := range order {
		c := counterparts{k.array, job.Union(parts[k]...), k.verdict}
		for _, id := range s.waiters[c.array].sorted() {
			if part := s.split(id, c); part != 0 {
				s.judge(part, nil)
			}
		}
	}
}

// split gives the elements of a shared record that the counterparts decide a record of their own.
// It returns that record's id, or 0 if it made none.
func (s *State) split(record job.ID, c counterparts) job.ID {
	j := s.jobs[record]
	dependency := &j.Request.Dependency
	if j.State != job.Pending || !j.Array.Shared() || dependency.Verdict() != "" {
		return 0
	}
	if !slices.ContainsFunc(dependency.Conditions, c.decides) {
		return 0
	}
	decided := c.indexes.Intersect(j.Array.Waiting)
	if len(decided) == 0 {
		return 0
	}
	conditions := slices.Clone(dependency.Conditions)
	for i, condition := range conditions {
		if c.decides(condition) {
			conditions[i].Status = c.verdict
		}
	}
	large := len(s.arrays[j.Array.ID].records) > mergeAbove
	if large && s.mergeInto(j, decided, conditions) {
		return 0
	}
	part := s.detach(j, decided)
	if large {
		part = withElements(part, decided) // Even one element makes a shared record, which later ones can join.
	}
	part.Request.Dependency.Conditions = conditions
	s.putJudged(part)
	return part.ID
}

// splitByEnded splits a shared record whose dependency has just been set, and returns all of its parts.
func (s *State) splitByEnded(record job.ID, pasts PastResults) []job.ID {
	j := s.jobs[record]
	parts := []job.ID{record}
	if !j.Array.Shared() {
		return parts
	}
	seen := map[job.ID]bool{}
	for _, condition := range j.Request.Dependency.Conditions {
		array := condition.On.ID
		if condition.Kind != job.AfterCorr || seen[array] {
			continue
		}
		seen[array] = true
		ended, failed := s.endedAmong(array, j.Array.Waiting, pasts)
		for _, c := range []counterparts{{array, ended.Subtract(failed), job.Met}, {array, failed, job.Never}} {
			for _, id := range parts {
				if part := s.split(id, c); part != 0 && part != id {
					parts = append(parts, part)
				}
			}
		}
	}
	return parts
}

// endedAmong finds which of some indexes have ended in an array, and which of those failed. It finds
// none if the verdict on the whole serves every element: the target is no array, or all of it succeeded.
func (s *State) endedAmong(array job.ID, indexes job.Indexes, pasts PastResults) (ended, failed job.Indexes) {
	t := s.arrays[array]
	if t == nil {
		failures := pasts[array].failures()
		if s.jobs[array] != nil || len(failures) == 0 {
			return nil, nil
		}
		return indexes, indexes.Intersect(failures)
	}
	if t.open == 0 && len(t.failed) == 0 {
		return nil, nil
	}
	var open []job.Indexes
	for id := range t.records {
		if j := s.jobs[id]; !j.State.Ended() {
			open = append(open, indexesOf(j))
		}
	}
	// An element with no counterpart waits for the whole array.
	existing, _ := s.ElementsOf(array)
	ended = indexes.Intersect(existing).Subtract(job.Union(open...))
	return ended, ended.Intersect(t.failed.ranges())
}
