package state

// These errors begin with Slurm's words where scripts look for those.

import (
	"skerry/job"
	"skerry/node/schema"
)

// UnknownJob is the error for a reference that names nothing.
func UnknownJob(ref job.Ref) *schema.Error {
	return schema.Errorf(schema.UnknownJob, "Invalid job id specified: there is no job %s", ref)
}

func unknownStep(j *job.Job, step job.StepID) *schema.Error {
	return schema.Errorf(schema.UnknownJob, "Invalid job id specified: job %s has no step %s", j.Label(), step)
}

// Denied is the error for touching someone else's job.
func Denied(j *job.Job) *schema.Error { return denied("job %s belongs to %s", j.Label(), j.User.Name) }

func denied(format string, args ...any) *schema.Error {
	return schema.Errorf(schema.Denied, "Access/permission denied: "+format, args...)
}

func invalid(format string, args ...any) *schema.Error {
	return schema.Errorf(schema.Invalid, format, args...)
}

// wrongState completes the sentence "job 7 is RUNNING, and".
func wrongState(j *job.Job, rest string) *schema.Error {
	return invalid("job %s is %s, and %s", j.Label(), j.State, rest)
}
