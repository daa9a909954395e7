package state

// This file is how steps end. Each job that it is given must be a copy.

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

// copyStep replaces a step of a job with a copy, which may be changed, and returns that.
func copyStep(j *job.Job, step *job.Step) *job.Step {
	copied := new(*step)
	copied.Allocs = slices.Clone(step.Allocs)
	j.Steps = slices.Clone(j.Steps)
	j.Steps[slices.Index(j.Steps, step)] = copied
	return copied
}

// stopStep has a step's nodes told to end it.
func stopStep(j *job.Job, step *job.Step, cause *job.Cause) {
	if step.State == job.Running && step.Stop == nil {
		copyStep(j, step).Stop = cause
	}
}

// recordResult notes how a step ended on one node. It ends the step if that node was the last, and corrects one that
// was ended without this result.
func (s *State) recordResult(j *job.Job, step *job.Step, node string, result job.StepResult) {
	step = copyStep(j, step)
	step.On(node).Result = &result
	awaited := slices.ContainsFunc(step.Allocs, func(alloc job.StepAlloc) bool { return alloc.Result == nil })
	if step.State != job.Running || !awaited {
		s.endStep(j, step)
	}
}

// endStepsOn gives a result to each step that has none from a node on which nothing of the run remains.
func (s *State) endStepsOn(j *job.Job, node string, cause *job.Cause) {
	for step := range j.OpenSteps() {
		if alloc := step.On(node); alloc != nil && alloc.Result == nil {
			s.recordResult(j, step, node, job.StepResult{
				Cause:   cmp.Or(cause, j.Cause, &job.Cause{Kind: job.ByJobEnd}),
				Elapsed: max(0, j.Ended.Sub(step.Started)),
			})
		}
	}
}

// endStep sums up the results of a copied step. A node that has given none counts as silent.
func (s *State) endStep(j *job.Job, step *job.Step) {
	var elapsed time.Duration
	step.Exit = job.Exit{}
	step.Cause = nil
	for _, alloc := range step.Allocs {
		result := alloc.Result
		if result == nil {
			result = &job.StepResult{Cause: s.silenceCause(alloc.Node), Elapsed: s.now.Sub(step.Started)}
		}
		step.Exit = step.Exit.Worse(result.Exit)
		elapsed = max(elapsed, result.Elapsed)
		if precedence(result.Cause) > precedence(step.Cause) {
			step.Cause = result.Cause
		}
	}
	// The nodes' own timing holds even when a report was late or a clock has moved.
	step.Ended = step.Started.Add(elapsed)
	s.dropStepProgram(j, step.ID)
	setFinalState(step)
}

// precedence ranks the causes that a step's nodes give, so that the root cause beats what followed from it.
func precedence(cause *job.Cause) int {
	switch {
	case cause == nil:
		return 0
	case cause.Kind == job.ByMemory:
		return 5
	case stateFor(cause.Kind) == job.NodeFail:
		return 4
	case cause.Kind == job.ByBadLaunch:
		return 3
	case cause.Kind == job.ByTask:
		return 2
	}
	return 1
}

// setFinalState settles the exit, cause and state of a copied step whose results have been summed up.
func setFinalState(step *job.Step) {
	if hasCause(step, job.ByTask) && step.Cause.Exit != nil {
		step.Exit = *step.Cause.Exit // The other ranks died only of being stopped.
	}
	// How mpirun's helpers end says nothing, and mpirun may well take its srun down with it.
	if step.Launcher != nil && step.Launcher.Exit != nil {
		step.Exit = *step.Launcher.Exit
		if hasCause(step, job.ByOwnerDeath, job.ByJobEnd, job.ByTask) {
			step.Cause = nil
		}
	}
	// Adopted logins are always killed at the job's end, which is no failure.
	if step.ID == job.ExternStep && !hasCause(step, job.ByMemory) {
		step.Exit = job.Exit{}
		step.Cause = nil
	}
	step.State = finalStepState(step.Exit, step.Cause)
}

func hasCause(step *job.Step, kinds ...job.CauseKind) bool {
	return step.Cause != nil && slices.Contains(kinds, step.Cause.Kind)
}

func finalStepState(exit job.Exit, cause *job.Cause) job.State {
	switch {
	case cause == nil && exit == job.Exit{}:
		return job.Completed
	case cause == nil:
		return job.Failed
	case cause.Kind == job.ByTimeLimit && cause.Step != nil: // The limit was the step's own.
		return job.Timeout
	}
	state := stateFor(cause.Kind)
	if state == job.OutOfMemory || state == job.Failed || state == job.NodeFail {
		return state
	}
	return job.Cancelled // As in Slurm, whatever stops the job cancels its steps.
}
