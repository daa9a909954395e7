package state

// This file finds the jobs that a user's references and filters name.

import (
	"slices"

	"skerry/job"
	"skerry/node/schema"
)

// maxFailures bounds the refusals that one answer lists.
const maxFailures = 100

// Select finds the jobs that a reference names, in the order of their ids.
// Of an array's shared record it gives a copy with only the elements named.
func (s *State) Select(ref job.Ref) []*job.Job {
	array := s.arrays[ref.ID]
	if array == nil {
		if j := s.jobs[ref.ID]; j != nil && len(ref.Indexes) == 0 {
			return []*job.Job{j}
		}
		return nil
	}
	var selected []*job.Job
	for _, id := range array.recordsFor(ref.Indexes) {
		if j := ref.Select(s.jobs[id]); j != nil {
			selected = append(selected, j)
		}
	}
	return selected
}

// Each calls act on every job that the filter picks and the caller owns, with the step that the reference named, if
// any. It counts the jobs for which act returned nil, and lists the refusals.
// A filter without references passes over ended jobs and other users' in silence.
func (s *State) Each(
	filter *schema.JobFilter, by Caller, act func(*job.Job, *job.StepID) *schema.Error,
) schema.Changed {
	var changed schema.Changed
	if len(filter.Refs) == 0 {
		for _, j := range slices.Concat(s.Pending(), s.Booked()) {
			if by.Owns(j) && !j.State.Ended() && filter.Passes(j) {
				count(&changed, act(j, nil))
			}
		}
	}
	for _, ref := range s.mergeRefs(filter.Refs) {
		selected := preferUnfinished(s.Select(ref))
		if len(selected) == 0 {
			count(&changed, UnknownJob(ref))
		}
		for _, j := range selected {
			if s.inFormat1() {
				j = s.selectedInFormat1(j)
			}
			if !by.Owns(j) {
				count(&changed, Denied(j))
				continue
			}
			if !filter.Passes(j) {
				continue
			}
			refusal := s.checkDetach(j)
			if refusal == nil {
				refusal = act(j, ref.Step)
			}
			count(&changed, refusal)
		}
	}
	return changed
}

// preferUnfinished drops the ended elements of an array, which are beside the point while others have not ended.
func preferUnfinished(jobs []*job.Job) []*job.Job {
	unfinished := slices.DeleteFunc(slices.Clone(jobs), func(j *job.Job) bool { return j.State.Ended() })
	if len(unfinished) == 0 {
		return jobs
	}
	return unfinished
}

// count adds the outcome for one job to an answer.
func count(changed *schema.Changed, refusal *schema.Error) {
	if refusal == nil {
		changed.Count++
	} else if len(changed.Failures) < maxFailures {
		changed.Failures = append(changed.Failures, refusal)
	}
}
