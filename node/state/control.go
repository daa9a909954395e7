package state

// This file is scontrol's verbs on jobs.

import (
	"time"

	"skerry/job"
	"skerry/node/schema"
)

// control applies a verb to each job. Recovered is set for the hold that follows a recovery.
func (s *State) control(control *schema.JobControl, by Caller, recovered bool) schema.Changed {
	s.Edits++
	act := func(j *job.Job, _ *job.StepID) *schema.Error {
		switch control.Verb {
		case schema.Hold:
			return s.setHold(j, holdBy(by), by, recovered)
		case schema.UserHold:
			return s.setHold(j, job.HeldByUser, by, recovered)
		case schema.Unhold:
			return s.setHold(j, "", by, recovered)
		case schema.Requeue, schema.RequeueHold:
			return s.requeueByHand(j, control.Verb == schema.RequeueHold, by)
		case schema.Suspend:
			return s.suspend(j)
		case schema.Resume:
			return s.resume(j)
		}
		return invalid("this cluster does not know how to %q a job", control.Verb)
	}
	if recovered { // The recovery has an audit record of its own.
		return s.Each(&control.Filter, by, act)
	}
	return s.eachAudited(&control.Filter, newJobAudit(by, string(control.Verb)), act)
}

func holdBy(by Caller) job.Hold {
	if by.Admin {
		return job.HeldByAdmin
	}
	return job.HeldByUser
}

// setHold holds a result of Select or, with the empty hold, releases it.
func (s *State) setHold(j *job.Job, hold job.Hold, by Caller, recovered bool) *schema.Error {
	if j.State.Ended() {
		return wrongState(j, "can no longer be held or released")
	}
	if j.Hold == job.HeldByAdmin && !by.Admin {
		return denied("job %s is held by an admin, who must release it", j.Label())
	}
	j = s.detachSelected(j)
	j.Hold = hold
	j.Recovered = recovered
	s.put(j)
	return nil
}

// requeueByHand has a job run again: at once if it has ended, and otherwise when its run is over.
func (s *State) requeueByHand(j *job.Job, hold bool, by Caller) *schema.Error {
	switch {
	case !j.Request.Batch:
		return invalid("job %s is not a batch job, so it cannot be requeued", j.Label())
	case j.Request.Requeue == job.RequeueNever:
		return invalid("job %s was submitted with --no-requeue; allow it with `scontrol update JobId=%d Requeue=1`",
			j.Label(), j.ID)
	case j.State == job.Pending && hold:
		return s.setHold(j, job.HeldByUser, by, false)
	case j.State == job.Pending:
		return nil
	case j.State.Ended() && j.Allocation.Booked():
		return wrongState(j, "may still be running on a silent node; wait for the node, or have an admin set it DOWN")
	}
	if j.State.Ended() && j != s.jobs[j.ID] && !s.inFormat1() {
		// These are some of the elements that were cancelled together. The others keep their record and their row.
		selected := j
		j = s.detachSelected(selected)
		s.put(j)
		// Without a state from before, the log and the mail would take this for their end once more.
		s.effects.Changes[len(s.effects.Changes)-1].Old = selected
	}
	j = copyJob(j)
	if hold {
		j.Hold = job.HeldByUser
	}
	cause := &job.Cause{Kind: job.ByRequeue, By: by.Name, ByUID: by.UID}
	switch {
	case j.State.Ended():
		j.Request.Dependency = job.Dependency{} // The jobs that it names may be long gone.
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

func (s *State) suspend(j *job.Job) *schema.Error {
	if j.State != job.Running {
		return wrongState(j, "only a running job can be suspended")
	}
	j = copyJob(j)
	j.State = job.Suspended
	j.SuspendedAt = s.now
	s.put(j)
	return nil
}

func (s *State) resume(j *job.Job) *schema.Error {
	if j.State != job.Suspended {
		return wrongState(j, "only a suspended job can be resumed")
	}
	j = copyJob(j)
	s.endSuspension(j)
	s.put(j)
	return nil
}

// endSuspension makes a copy of a job RUNNING, if it is suspended.
func (s *State) endSuspension(j *job.Job) {
	if j.State != job.Suspended {
		return
	}
	j.State = job.Running
	j.SuspendedFor += s.now.Sub(j.SuspendedAt)
	j.SuspendedAt = time.Time{}
}
