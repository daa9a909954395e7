package state

import (
	"slices"

	"skerry/job"
	"skerry/node/api"
)

// maxFailures bounds the refusals that one answer lists.
const maxFailures = 100

// UnknownJob is the error for a reference that names nothing. Scripts look for Slurm's words.
func UnknownJob(ref job.Ref) *api.Error {
	return api.Errorf(api.UnknownJob, "Invalid job id specified: there is no job %s", ref)
}

func noSuchStep(j *job.Job, step job.StepID) *api.Error {
	return api.Errorf(api.UnknownJob, "Invalid job id specified: job %s has no step %s", j.Label(), step)
}

// Denied is the error for touching someone else's job.
func Denied(j *job.Job) *api.Error {
	return api.Errorf(api.Denied, "Access/permission denied: job %s belongs to %s", j.Label(), j.User.Name)
}

func cancelledBy(by Caller) *job.Cause {
	return &job.Cause{Kind: job.ByCancel, By: by.Name, ByUID: by.UID}
}

// Each calls act on every job that the filter picks and the caller owns, with the step
// that the reference named, if any. Without references, it passes over others' jobs and ended ones.
func (s *State) Each(f *api.JobFilter, by Caller, act func(*job.Job, *job.StepID) *api.Error) (c api.Changed) {
	note := func(err *api.Error) {
		if err == nil {
			c.Count++
		} else if len(c.Failures) < maxFailures {
			c.Failures = append(c.Failures, err)
		}
	}
	if len(f.Refs) == 0 {
		for _, j := range slices.Concat(s.Pending(), s.Booked()) {
			if by.Owns(j) && !j.State.Ended() && f.Passes(j) {
				note(act(j, nil))
			}
		}
	}
	for _, ref := range f.Refs {
		selected := s.Select(ref)
		if len(selected) == 0 {
			note(UnknownJob(ref))
		}
		// Of an array, the elements that have ended are beside the point while others have not.
		if open := slices.DeleteFunc(slices.Clone(selected), func(j *job.Job) bool { return j.State.Ended() }); len(open) > 0 {
			selected = open
		}
		for _, j := range selected {
			if !by.Owns(j) {
				note(Denied(j))
			} else if f.Passes(j) {
				note(act(j, ref.Step))
			}
		}
	}
	return c
}

func (s *State) cancel(f *api.JobFilter, by Caller, abandoned string) api.Changed {
	cause := cancelledBy(by)
	if abandoned != "" {
		cause = &job.Cause{Kind: job.ByOwnerDeath, Detail: abandoned}
	}
	if !s.inFormat1() {
		s.holdLostRuns(f, by)
	}
	return s.Each(f, by, func(j *job.Job, stepID *job.StepID) *api.Error {
		switch {
		case stepID != nil && *stepID != job.BatchStep:
			step := j.Step(*stepID)
			if step == nil {
				return noSuchStep(j, *stepID)
			}
			if step.State == job.Running {
				j = edit(j)
				stopStep(j, step, cause)
				s.put(j)
			}
		case j.State == job.Completing && runsAgain(j):
			j = edit(j)
			j.Cause = cause
			j.Outcome = job.Cancelled
			s.put(j)
		case stoppable(j):
			s.stop(s.detachSelected(j), cause)
		}
		return nil
	})
}

func (s *State) control(c *api.JobControl, by Caller, recovered bool) api.Changed {
	s.Edits++
	return s.Each(&c.Filter, by, func(j *job.Job, _ *job.StepID) *api.Error {
		switch c.Verb {
		case api.Hold, api.UserHold, api.Unhold:
			return s.hold(j, c.Verb, by, recovered)
		case api.Requeue, api.RequeueHold:
			return s.requeueByHand(j, c.Verb == api.RequeueHold, by)
		case api.Suspend, api.Resume:
			return s.suspend(j, c.Verb == api.Suspend)
		}
		return api.Errorf(api.Invalid, "this cluster does not know how to %q a job", c.Verb)
	})
}

func wrongState(j *job.Job, what string) *api.Error {
	return api.Errorf(api.Invalid, "job %s is %s, and %s", j.Label(), j.State, what)
}

func holdBy(by Caller) job.Hold {
	if by.Admin {
		return job.HeldByAdmin
	}
	return job.HeldByUser
}

func (s *State) hold(j *job.Job, verb api.Verb, by Caller, recovered bool) *api.Error {
	if j.State.Ended() {
		return wrongState(j, "can no longer be held or released")
	}
	if j.Hold == job.HeldByAdmin && !by.Admin {
		return api.Errorf(api.Denied, "Access/permission denied: job %s is held by an admin, who must release it", j.Label())
	}
	j = s.detachSelected(j)
	j.Hold = map[api.Verb]job.Hold{api.Hold: holdBy(by), api.UserHold: job.HeldByUser}[verb]
	j.Recovered = recovered
	s.put(j)
	return nil
}

func (s *State) requeueByHand(j *job.Job, hold bool, by Caller) *api.Error {
	switch {
	case !j.Request.Batch:
		return api.Errorf(api.Invalid, "job %s is not a batch job, so it cannot be requeued", j.Label())
	case j.Request.Requeue == job.RequeueNever:
		return api.Errorf(api.Invalid, "job %s was submitted with --no-requeue; allow it with `scontrol update JobId=%d Requeue=1`", j.Label(), j.ID)
	case j.State == job.Pending && hold:
		return s.hold(j, api.UserHold, by, false)
	case j.State == job.Pending:
		return nil
	case j.State.Ended() && j.Allocation.Booked():
		return wrongState(j, "may still be running on a silent node; wait for the node, or have an admin set it DOWN")
	}
	j = edit(j)
	if hold {
		j.Hold = job.HeldByUser
	}
	cause := &job.Cause{Kind: job.ByRequeue, By: by.Name, ByUID: by.UID}
	switch {
	case j.State.Ended():
		j.Request.Dependency = job.Dependency{} // Its targets may be long gone.
		s.requeue(j)
	case j.State == job.Completing:
		j.Cause = cause
		j.Outcome = job.Requeued
		s.put(j)
	default:
		s.stop(j, cause)
	}
	return nil
}

func (s *State) suspend(j *job.Job, suspend bool) *api.Error {
	j = edit(j)
	switch {
	case suspend && j.State == job.Running:
		j.State = job.Suspended
		j.SuspendedAt = s.now
	case suspend:
		return wrongState(j, "only a running job can be suspended")
	case j.State == job.Suspended:
		s.wake(j)
	default:
		return wrongState(j, "only a suspended job can be resumed")
	}
	s.put(j)
	return nil
}
