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
		return progress{started: array.waiting == 0, ended: array.unfinished == 0, failed: len(array.failed) > 0}
	}
	all := progress{started: true, ended: true, failed: array.failed.hasAny(on.Indexes)}
	for _, element := range s.Select(on) {
		one := progressOf(element)
		all.started = all.started && one.started
		all.ended = all.ended && one.ended
	}
	return all
}

// verdict is what a condition of a waiting job comes to now. It is empty while that is undecided.
func (s *State) verdict(j *job.Job, condition job.Condition, past PastResults) job.Verdict {
	if condition.Kind == job.Singleton {
		if s.singletons[nameOf(j)].oldest() == submissionID(j) {
			return job.Met
		}
		return ""
	}
	on := condition.On
	isElement := j.Array != nil && !j.Array.Shared()
	if condition.Kind == job.AfterCorr && isElement && s.hasCounterpart(on.ID, j.Array.Index) {
		on.Indexes = indexesOf(j)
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

// hasCounterpart reports whether, under aftercorr, an element goes by the same index of an array and not by the whole.
func (s *State) hasCounterpart(array job.ID, index int) bool {
	elements, isArray := s.ElementsOf(array)
	if !isArray {
		return s.jobs[array] == nil // If it was an array, its PastResult knows each element.
	}
	return s.inFormat1() || elements.Has(index)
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
