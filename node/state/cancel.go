package state

import (
	"skerry/job"
	"skerry/node/schema"
)

// cancel ends the jobs or steps that a filter picks. Abandoned is set when it was not the user's own choice.
func (s *State) cancel(filter *schema.JobFilter, by Caller, abandoned string) schema.Changed {
	cause := cancelledBy(by)
	if abandoned != "" {
		cause = &job.Cause{Kind: job.ByOwnerDeath, Detail: abandoned}
	}
	audit := newJobAudit(by, "cancel")
	if !s.inFormat1() {
		for _, j := range s.holdLostRuns(filter, by) {
			audit.add(j, nil)
		}
	}
	return s.eachAudited(filter, audit, func(j *job.Job, step *job.StepID) *schema.Error {
		if step != nil && *step != job.BatchStep { // Cancelling the script cancels the job.
			return s.cancelStep(j, *step, cause)
		}
		s.cancelJob(j, cause)
		return nil
	})
}

func cancelledBy(by Caller) *job.Cause {
	return &job.Cause{Kind: job.ByCancel, By: by.Name, ByUID: by.UID}
}

func (s *State) cancelStep(j *job.Job, id job.StepID, cause *job.Cause) *schema.Error {
	step := j.Step(id)
	if step == nil {
		return unknownStep(j, id)
	}
	if step.State == job.Running {
		j = copyJob(j)
		stopStep(j, step, cause)
		s.put(j)
	}
	return nil
}

// cancelJob takes a result of Select.
func (s *State) cancelJob(j *job.Job, cause *job.Cause) {
	switch {
	case j.State == job.Completing && runsAgain(j):
		// The run is ending already, and the new cause keeps the job from going back to the queue.
		j = copyJob(j)
		j.Cause = cause
		j.Outcome = job.Cancelled
		s.put(j)
	case stoppable(j):
		s.stop(s.detachSelected(j), cause)
	}
}

// release ends the job of an srun or salloc with the exit of its command.
func (s *State) release(released *schema.Released, by Caller) *schema.Error {
	j := s.jobs[released.Job]
	switch {
	case j == nil:
		return UnknownJob(job.Ref{ID: released.Job})
	case !by.Owns(j):
		return Denied(j)
	case j.Request.Batch:
		return invalid("job %d is a batch job; end it with scancel", j.ID)
	case j.State == job.Pending:
		s.stop(j, cancelledBy(by))
	case stoppable(j):
		j = copyJob(j)
		j.Exit = released.Exit
		s.beginToEnd(j, nil)
		s.put(j)
	default:
		return nil
	}
	audit := newJobAudit(by, "cancel")
	audit.add(j, nil)
	s.auditJobs(audit)
	return nil
}
