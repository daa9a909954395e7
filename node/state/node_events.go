package state

// This file applies what a node reports of its runs.

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/launch/contract"
)

func (s *State) applyNodeEvents(news *NodeEvents) {
	// An mpirun ends before the script that ran it, so its status goes in first.
	for _, exit := range news.ProcessExits {
		s.processExited(exit)
	}
	for _, delivery := range news.Deliveries {
		s.noteDelivery(news.Node, delivery)
	}
	for _, retry := range news.Retries {
		s.retry(news.Node, retry)
	}
	for _, run := range news.NotStarted {
		s.neverStarted(news.Node, run)
	}
	for _, event := range news.Events {
		s.applyEvent(news, event)
	}
}

// applyEvent ignores an event about a run that the node has released, which is a repeat.
func (s *State) applyEvent(news *NodeEvents, event contract.Event) {
	j := s.findRun(event.Run)
	if j == nil || !isBookedOn(j, news.Node) {
		return
	}
	switch {
	case event.StepEnded != nil:
		retried := slices.ContainsFunc(news.Retries, func(retry Retry) bool { return retry.Run == event.Run })
		s.stepEnded(copyJob(j), news.Node, event.StepEnded, retried)
	case event.Stopping != nil && event.Stopping.Kind != job.ByJobEnd:
		s.stop(j, event.Stopping)
	case event.Ended != nil:
		s.countNodeFault(news.Node, j, event.Ended)
		s.runEnded(copyJob(j), news.Node, event.Ended)
	}
}

func isBookedOn(j *job.Job, node string) bool {
	alloc := j.Allocation.On(node)
	return alloc != nil && !alloc.Released
}

// stepEnded takes a copy of a job. Retried says that the leader has put the step's failure down to its node.
func (s *State) stepEnded(j *job.Job, node string, end *contract.StepEnd, retried bool) {
	step := j.Step(end.Step)
	if end.Step == job.ExternStep && (step == nil || step.On(node) == nil) {
		step = s.addToExternStep(j, node)
	}
	if step == nil || step.On(node) == nil || step.On(node).Result != nil {
		return
	}
	s.recordResult(j, step, node, end.Result)
	if end.Step == job.BatchStep {
		s.scriptEnded(j, node, end.Result)
		s.learnFromScript(j, node, end.Result, retried)
	}
	s.put(j)
}

// addToExternStep adds a node to the extern step, which exists only where a login was adopted.
func (s *State) addToExternStep(j *job.Job, node string) *job.Step {
	added := s.wholeStep(job.ExternStep, job.Allocation{*j.Allocation.On(node)})
	step := j.Step(job.ExternStep)
	if step == nil {
		added.Started = j.Started
		j.Steps = append(slices.Clip(j.Steps), added)
		return added
	}
	step = copyStep(j, step)
	alloc := added.Allocs[0]
	alloc.Ranks = []int{len(step.Allocs)}
	step.Allocs = append(step.Allocs, alloc)
	return step
}

// scriptEnded gives a copy of a job the result of its script. That may come after the job was stopped, or even after
// it was given up, and then corrects it.
func (s *State) scriptEnded(j *job.Job, node string, result job.StepResult) {
	// A kill for memory or a bad launch is the script's own failure. Any other cause stopped the whole run.
	stoppedBy := result.Cause
	if stoppedBy != nil && (stateFor(stoppedBy.Kind) == job.Failed || stoppedBy.Kind == job.ByMemory) {
		stoppedBy = nil
	}
	if stoppable(j) {
		s.beginToEnd(j, stoppedBy)
	}
	if stoppedBy == nil && j.Cause != nil && cameTooLate(j.Cause, node, result.Exit) {
		j.Cause = nil
	}
	if j.Cause == nil {
		j.Exit = result.Exit
	}
	if elapsed := result.Elapsed; elapsed > 0 {
		// The time limit also counts the time before the script began.
		if j.Cause != nil && j.Cause.Kind == job.ByTimeLimit {
			elapsed = max(elapsed, j.Cause.Time)
		}
		j.Ended = j.Started.Add(j.SuspendedFor + elapsed)
	}
	if j.State.Ended() {
		j.State, j.Cause = s.outcome(j)
	} else {
		j.Outcome, _ = s.outcome(j)
	}
}

// cameTooLate reports whether a script that ended by itself on a node keeps its result, although the job has been
// stopped for a cause. That is so if it succeeded and nobody asked for the stop, or if its node was only silent.
func cameTooLate(stop *job.Cause, node string, exit job.Exit) bool {
	unasked := stateFor(stop.Kind) == job.NodeFail || stop.Kind == job.ByPreemption
	succeeded := exit == job.Exit{}
	wasOnlySilent := stop.Kind == job.ByNodeSilence && stop.Node == node
	return unasked && succeeded || wasOnlySilent
}

// runEnded releases a node's alloc in a copy of a job. It takes the word of the node, or of someone who may speak for
// it, that nothing of the run remains there.
func (s *State) runEnded(j *job.Job, node string, result *contract.RunResult) {
	if stoppable(j) {
		unasked := &job.Cause{Kind: job.ByNodeLoss, Node: node, Detail: "it ended the job unasked"}
		s.beginToEnd(j, cmp.Or(result.Cause, unasked))
	}
	s.endStepsOn(j, node, result.Cause)
	j.Allocation = slices.Clone(j.Allocation)
	alloc := j.Allocation.On(node)
	alloc.Released = true
	alloc.Usage = result.Usage
	alloc.Samples = result.Samples
	s.endIfReleased(j)
}
