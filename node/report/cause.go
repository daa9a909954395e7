package report

import "skerry/job"

// Cause says why a job or step did not complete. For a job that waits again, it says why the last run ended.
type Cause struct {
	// Kind is "exit" or "signal" if the program ended by itself, and otherwise a job.CauseKind such as "memory".
	Kind string `json:"kind"`
	// Sentence says all of it in words. The other fields give the same facts to programs.
	Sentence string `json:"sentence"`
	Node     string `json:"node,omitzero"`
	Step     string `json:"step,omitzero"`
	// By names the user who ended it.
	By string `json:"by,omitzero"`
	// Process, Limit and Peak describe a kill for memory, or for a GPU's memory.
	Process string    `json:"process,omitzero"`
	Limit   job.Bytes `json:"memory_limit,omitzero"`
	Peak    job.Bytes `json:"peak_memory,omitzero"`
}

// causeOfJob returns nil if nothing has gone wrong with the job.
func causeOfJob(j *job.Job) *Cause {
	if j.Cause != nil {
		return newCause(j, j.Cause)
	}
	if j.Request.Batch {
		return causeOfExit(j, new(job.BatchStep), j.Exit)
	}
	return causeOfExit(j, nil, j.Exit)
}

// causeOfStep returns nil if nothing has gone wrong with the step.
func causeOfStep(j *job.Job, s *job.Step) *Cause {
	if s.Cause == nil {
		return causeOfExit(j, &s.ID, s.Exit)
	}
	// A cause that names no step is worded as the job's. That is right only if the job ended in the same way.
	cause := *s.Cause
	jobEndedAlike := j.Cause != nil && j.Cause.Kind == cause.Kind
	if cause.Step == nil && !jobEndedAlike {
		cause.Step = &s.ID
	}
	return newCause(j, &cause)
}

func newCause(j *job.Job, cause *job.Cause) *Cause {
	return &Cause{
		Kind:     string(cause.Kind),
		Sentence: cause.Sentence(j),
		Node:     cause.Node,
		Step:     formatStepID(cause.Step),
		By:       cause.By,
		Process:  cause.Process,
		Limit:    cause.Limit,
		Peak:     cause.Peak,
	}
}

// causeOfExit describes a program that ended by itself, or returns nil if it succeeded.
// The step is nil for the command of salloc or srun.
func causeOfExit(j *job.Job, step *job.StepID, exit job.Exit) *Cause {
	if exit == (job.Exit{}) {
		return nil
	}
	kind := "exit"
	if exit.Signal != 0 {
		kind = "signal"
	}
	return &Cause{
		Kind:     kind,
		Sentence: exit.Sentence(j, step),
		Step:     formatStepID(step),
	}
}

func formatStepID(id *job.StepID) string {
	if id == nil {
		return ""
	}
	return id.String()
}
