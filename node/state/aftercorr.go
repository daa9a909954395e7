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

// splitWaiters passes the verdict on to every shared record that waits for these elements.
func (s *State) splitWaiters(c counterparts) {
	for _, id := range s.waiters[c.array].sorted() {
		if part := s.split(id, c); part != 0 {
			s.judge(part, nil)
		}
	}
}

// split gives the elements of a shared record that the counterparts decide a record of their own.
// It returns that record's id, or 0 if there are none.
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
	part := s.detach(j, decided)
	conditions := slices.Clone(dependency.Conditions)
	for i, condition := range conditions {
		if c.decides(condition) {
			conditions[i].Status = c.verdict
		}
	}
	part.Request.Dependency.Conditions = conditions
	s.putJudged(part)
	return part.ID
}

// splitByEnded splits a shared record whose dependency has just been set, and returns all of its parts.
func (s *State) splitByEnded(record job.ID, pasts Pasts) []job.ID {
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
func (s *State) endedAmong(array job.ID, indexes job.Indexes, pasts Pasts) (ended, failed job.Indexes) {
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
	// An element outside the array's span has no counterpart, so it waits for the whole array.
	var span job.IndexRange
	var open []job.Indexes
	for id := range t.records {
		j := s.jobs[id]
		span = job.IndexRange{First: j.Array.Min, Last: j.Array.Max, Step: 1}
		if !j.State.Ended() {
			open = append(open, indexesOf(j))
		}
	}
	ended = indexes.Intersect(job.Indexes{span}).Subtract(job.Union(open...))
	return ended, ended.Intersect(t.failed.ranges())
}
