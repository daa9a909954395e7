package state

// Each condition of a waiting job's dependency keeps its verdict once it has one. This file works the verdicts out,
// and dependency_queue.go decides when.

import (
	"slices"
	"time"

	"skerry/job"
)

// progress is how far the jobs that a condition names have got: all of them have started or ended, or any has failed.
type progress struct{ started, ended, failed bool }

func progressOf(j *job.Job) progress {
	return progress{
		started: j.State != job.Pending,
		ended:   j.State.Ended(),
		failed:  j.State.Ended() && j.State != job.Completed,
	}
}

// progress goes by past for a job that has left the state.
func (s *State) progress(on job.Ref, past PastResults) progress {
	array := s.arrays[on.ID]
	j := s.jobs[on.ID]
	switch {
	case array == nil && j != nil:
		return progressOf(j)
	case array == nil:
		return progress{started: true, ended: true, failed: past[on.ID].failedAmong(on.Indexes)}
	case len(on.Indexes) == 0:
		return progress{started: array.waiting.empty(), ended: array.unfinished.empty(), failed: !array.failed.empty()}
	}
	return progress{
		started: !array.waiting.hasAny(on.Indexes),
		ended:   !array.unfinished.hasAny(on.Indexes),
		failed:  array.failed.hasAny(on.Indexes),
	}
}

// verdict is what a condition of a waiting job comes to now. It is empty while that is undecided.
func (s *State) verdict(j *job.Job, condition job.Condition, past PastResults) job.Verdict {
	if condition.Kind == job.Singleton {
		if s.singletonGroupOf(j).oldest() == submissionID(j) {
			return job.Met
		}
		return ""
	}
	on := s.awaited(j, &condition)
	if s.inFormat1() {
		on = s.awaitedInFormat1(j, &condition)
	}
	progress := s.progress(on, past)
	wantsFailure := condition.Kind == job.AfterNotOK
	switch {
	case condition.Kind == job.After && progress.started:
		return job.Met
	case !progress.ended:
		return ""
	case condition.Kind == job.AfterAny || progress.failed == wantsFailure:
		return job.Met
	}
	return job.Never
}

// awaited is the job, array or elements that a condition of a waiting job goes by.
func (s *State) awaited(j *job.Job, condition *job.Condition) job.Ref {
	if wantsCounterpart(j, condition) && s.hasCounterpart(condition.On.ID, j.Array.Index) {
		return job.Ref{ID: condition.On.ID, Indexes: j.Array.Indexes()}
	}
	return condition.On
}

// wantsCounterpart reports whether the job is a single element, and the condition is aftercorr.
func wantsCounterpart(j *job.Job, condition *job.Condition) bool {
	return condition.Kind == job.AfterCorr && j.Array != nil && !j.Array.Shared()
}

// hasCounterpart reports whether, under aftercorr, an element goes by the same index of an array and not by the whole.
func (s *State) hasCounterpart(array job.ID, index int) bool {
	elements, isArray := s.ElementsOf(array)
	if !isArray {
		return s.jobs[array] == nil // If it was an array, its PastResult knows each element.
	}
	return elements.Has(index)
}

// recheckDependency brings the conditions of a waiting job up to date, and cancels it if it can never start.
func (s *State) recheckDependency(id job.ID, past PastResults) {
	old := s.jobs[id]
	if old == nil || old.State != job.Pending || old.Request.Dependency.Verdict() != "" {
		return
	}
	var changed *job.Job
	for i, condition := range old.Request.Dependency.Conditions {
		if condition.Status != "" {
			continue
		}
		verdict := s.verdict(old, condition, past)
		wholeArray := s.arrays[condition.On.ID] != nil && len(condition.On.Indexes) == 0
		if verdict == "" && wholeArray == condition.Whole {
			continue
		}
		if changed == nil {
			changed = copyJob(old)
			changed.Request.Dependency.Conditions = slices.Clone(old.Request.Dependency.Conditions)
		}
		condition.Status = verdict
		condition.Whole = wholeArray
		changed.Request.Dependency.Conditions[i] = condition
		if condition.Delay > 0 && verdict != "" {
			if begin := s.delayedBegin(condition); begin.After(changed.Request.Begin) {
				changed.Request.Begin = begin
			}
		}
	}
	if changed != nil {
		s.putOrCancel(changed)
	}
}

// delayedBegin is when a condition such as "after:7+10" lets its job start.
func (s *State) delayedBegin(condition job.Condition) time.Time {
	if on := s.jobs[condition.On.ID]; on != nil && !on.Started.IsZero() {
		return on.Started.Add(condition.Delay)
	}
	return s.now.Add(condition.Delay)
}

// putOrCancel stores a job whose conditions have changed, or cancels it if it can never start.
func (s *State) putOrCancel(j *job.Job) {
	dependency := &j.Request.Dependency
	if dependency.Verdict() != job.Never || dependency.Keep {
		s.put(j)
		return
	}
	detail := dependency.String()
	if len(detail) > job.MaxText && !s.inFormat1() {
		detail = detail[:job.MaxText] + "..."
	}
	s.stop(j, &job.Cause{Kind: job.ByDependency, Detail: detail})
}

// checkNewDependency is recheckDependency for one that has just been set.
// The elements of an array whose aftercorr counterparts have already ended get records of their own.
func (s *State) checkNewDependency(id job.ID, past PastResults) {
	if s.inFormat1() {
		s.separateEnded(id, past)
		s.recheckDependency(id, past)
		return
	}
	for _, part := range s.splitByEnded(id, past) {
		s.recheckDependency(part, past)
	}
}
