package state

// These errors begin with Slurm's words where scripts look for those.

import (
	"skerry/job"
	"skerry/node/api"
)

// UnknownJob is the error for a reference that names nothing.
func UnknownJob(ref job.Ref) *api.Error {
	return api.Errorf(api.UnknownJob, "Invalid job id specified: there is no job %s", ref)
}

func unknownStep(j *job.Job, step job.StepID) *api.Error {
	return api.Errorf(api.UnknownJob, "Invalid job id specified: job %s has no step %s", j.Label(), step)
}

// Denied is the error for touching someone else's job.
func Denied(j *job.Job) *api.Error { return denied("job %s belongs to %s", j.Label(), j.User.Name) }

func denied(format string, args ...any) *api.Error {
	return api.Errorf(api.Denied, "Access/permission denied: "+format, args...)
}

func invalid(format string, args ...any) *api.Error { return api.Errorf(api.Invalid, format, args...) }

// wrongState completes the sentence "job 7 is RUNNING, and".
func wrongState(j *job.Job, rest string) *api.Error {
	return invalid("job %s is %s, and %s", j.Label(), j.State, rest)
}
