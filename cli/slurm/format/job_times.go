package format

import (
	"time"

	"skerry/job"
	"skerry/sched"
)

// This file has what a listing says of a job's times. The zero time stands for one that is not known.

// RunTime is how long the job or the step has run.
func (r JobRow) RunTime() time.Duration {
	if r.Step == nil {
		return r.Elapsed(r.Now)
	}
	start := FirstTime(r.Step.Started, r.Now)
	end := FirstTime(r.Step.Ended, r.Ended, r.Now)
	return max(0, end.Sub(start))
}

// EligibleTime is from when only a lack of resources kept the job from starting.
// It is zero while a hold or a dependency does.
func (r JobRow) EligibleTime() time.Time {
	waitsForJobs := r.Wait.Reason == sched.Dependency || r.Request.Dependency.Verdict() != job.Met
	switch {
	case r.Request.Begin.After(r.Submitted):
		return r.Request.Begin
	case r.State == job.Pending && (r.Hold != "" || waitsForJobs):
		return time.Time{}
	}
	return r.Submitted
}

// WaitedUntil is when the job stopped waiting, because it started or ended. While it waits, that is now.
func (r JobRow) WaitedUntil() time.Time { return FirstTime(r.Started, r.Ended, r.Now) }

// StartTime is when the job or the step started or, while the job waits, the estimate of that.
func (r JobRow) StartTime() time.Time {
	switch {
	case r.Step != nil:
		return r.Step.Started
	case r.State != job.Pending:
		return FirstTime(r.Started, r.Ended)
	case r.Wait.Reason == sched.BeginTime:
		return FirstTime(r.Wait.Start, r.Request.Begin)
	}
	return r.Wait.Start
}

// EndTime is when the job ended, or else when it will reach its time limit.
func (r JobRow) EndTime() time.Time {
	start := r.StartTime()
	if r.Ended.IsZero() && !start.IsZero() && r.TimeLimit > 0 {
		return start.Add(r.TimeLimit + r.SuspendedFor)
	}
	return r.Ended
}
