package report

import "skerry/job"

// Cause is why a job or step did not complete. On a job that waits again, it is why the last run ended.
type Cause struct {
	// Kind is "exit" or "signal" for a program's own end, and otherwise a job.CauseKind such as "memory".
	Kind     string    `json:"kind"`
	Sentence string    `json:"sentence"`
	Node     string    `json:"node,omitzero"`
	Step     string    `json:"step,omitzero"`
	By       string    `json:"by,omitzero"`
	Process  string    `json:"process,omitzero"`
	Limit    job.Bytes `json:"memory_limit,omitzero"`
	Peak     job.Bytes `json:"peak_memory,omitzero"`
}

func causeOfJob(j *job.Job) *Cause {
	switch {
	case j.Cause != nil:
		return newCause(j, j.Cause)
	case j.Request.Batch:
		return causeOfExit(j, new(job.BatchStep), j.Exit)
	}
	return causeOfExit(j, nil, j.Exit)
}

func causeOfStep(j *job.Job, s *job.Step) *Cause {
	if s.Cause == nil {
		return causeOfExit(j, &s.ID, s.Exit)
	}
	c := *s.Cause
	if c.Step == nil && (j.Cause == nil || j.Cause.Kind != c.Kind) { // It befell the step, and not the job.
		c.Step = &s.ID
	}
	return newCause(j, &c)
}

func newCause(j *job.Job, c *job.Cause) *Cause {
	r := &Cause{Kind: string(c.Kind), Sentence: c.Sentence(j), Node: c.Node, By: c.By, Process: c.Process, Limit: c.Limit, Peak: c.Peak}
	if c.Step != nil {
		r.Step = c.Step.String()
	}
	return r
}

func causeOfExit(j *job.Job, step *job.StepID, exit job.Exit) *Cause {
	if exit == (job.Exit{}) {
		return nil
	}
	r := &Cause{Kind: "exit", Sentence: exit.Sentence(j, step)}
	if exit.Signal != 0 {
		r.Kind = "signal"
	}
	if step != nil {
		r.Step = step.String()
	}
	return r
}
