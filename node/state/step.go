package state

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

// editStep swaps a step of j, which must be a copy already, for a copy of its own.
func editStep(j *job.Job, step *job.Step) *job.Step {
	c := *step
	c.Allocs = slices.Clone(c.Allocs)
	j.Steps = slices.Clone(j.Steps)
	j.Steps[slices.Index(j.Steps, step)] = &c
	return &c
}

// recordResult notes how a step ended on one node, and ends the step if that was the last.
func (s *State) recordResult(j *job.Job, step *job.Step, node string, result job.StepResult) {
	step = editStep(j, step)
	step.On(node).Result = &result
	if step.State != job.Running || !slices.ContainsFunc(step.Allocs, func(sh job.StepAlloc) bool { return sh.Result == nil }) {
		s.concludeStep(j, step)
	}
}

// abandonStep ends a step that some silent node has not reported on. A late result corrects it.
func (s *State) abandonStep(j *job.Job, step *job.Step) {
	step = editStep(j, step)
	s.concludeStep(j, step)
}

func (s *State) concludeStep(j *job.Job, step *job.Step) {
	var elapsed time.Duration
	step.Exit = job.Exit{}
	step.Cause = nil
	for _, share := range step.Allocs {
		result := share.Result
		if result == nil {
			result = &job.StepResult{Cause: s.silence(share.Node), Elapsed: s.now.Sub(step.Started)}
		}
		step.Exit = step.Exit.Worse(result.Exit)
		elapsed = max(elapsed, result.Elapsed)
		if weight(result.Cause) > weight(step.Cause) {
			step.Cause = result.Cause
		}
	}
	// The nodes' own timing holds when a report was late or a clock has moved.
	step.Ended = step.Started.Add(elapsed)
	if step.ID != job.BatchStep {
		delete(s.programs[j.ID], step.ID)
	}
	judgeStep(step)
}

// weight ranks the causes that a step's nodes give, so that the root beats what followed from it.
func weight(c *job.Cause) int {
	switch {
	case c == nil:
		return 0
	case c.Kind == job.ByMemory:
		return 5
	case stateFor(c.Kind) == job.NodeFail:
		return 4
	case c.Kind == job.ByBadLaunch:
		return 3
	case c.Kind == job.ByTask:
		return 2
	}
	return 1
}

func judgeStep(step *job.Step) {
	c := step.Cause
	if c != nil && c.Kind == job.ByTask && c.Exit != nil {
		step.Exit = *c.Exit // The other ranks died only of being stopped.
	}
	// How mpirun's helpers end says nothing, and mpirun may well take its srun down with it.
	if l := step.Launcher; l != nil && l.Exit != nil {
		step.Exit = *l.Exit
		if c != nil && (c.Kind == job.ByOwnerDeath || c.Kind == job.ByJobEnd || c.Kind == job.ByTask) {
			step.Cause = nil
			c = nil
		}
	}
	switch {
	case step.ID == job.ExternStep && (c == nil || c.Kind != job.ByMemory):
		step.State = job.Completed
		step.Exit = job.Exit{}
		step.Cause = nil
	case c == nil && step.Exit == job.Exit{}:
		step.State = job.Completed
	case c == nil:
		step.State = job.Failed
	case c.Kind == job.ByTimeLimit && c.Step != nil:
		step.State = job.Timeout
	default:
		step.State = stateFor(c.Kind)
		if !slices.Contains([]job.State{job.OutOfMemory, job.Failed, job.NodeFail}, step.State) {
			step.State = job.Cancelled
		}
	}
}

// stopStep tells a step's nodes to end it.
func stopStep(j *job.Job, step *job.Step, cause *job.Cause) {
	if step.State == job.Running && step.Stop == nil {
		editStep(j, step).Stop = cause
	}
}

// depart applies the end of a watched process.
func (s *State) depart(d ProcessExit) {
	j := s.jobs[d.Job]
	if j == nil || !slices.Contains(Watched(j), d.Process) {
		return
	}
	j = edit(j)
	died := &job.Cause{Kind: job.ByOwnerDeath, Node: d.Process.Node}
	for step := range j.OpenSteps() {
		if step.Owner != nil && *step.Owner == d.Process {
			stopStep(j, step, died)
		}
		if l := step.Launcher; l != nil && l.Process == d.Process && !l.Gone {
			step = editStep(j, j.Step(step.ID))
			gone := *l
			gone.Gone = true
			gone.Exit = d.Exit
			step.Launcher = &gone
			if step.State != job.Running {
				judgeStep(step)
			}
		}
	}
	if j.Owner != nil && *j.Owner == d.Process && stoppable(j) {
		s.stop(j, died)
	} else {
		s.put(j)
	}
}

// endSteps gives a result to each step that has none from a node which holds nothing any more.
func (s *State) endSteps(j *job.Job, node string, cause *job.Cause) {
	for step := range j.OpenSteps() {
		if share := step.On(node); share != nil && share.Result == nil {
			s.recordResult(j, step, node, job.StepResult{
				Cause:   cmp.Or(cause, j.Cause, &job.Cause{Kind: job.ByJobEnd}),
				Elapsed: max(0, j.Ended.Sub(step.Started)),
			})
		}
	}
}
