package state

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/launch/contract"
)

func (s *State) report(r *NodeEvents) {
	// An mpirun ends before the script that ran it, so its status goes in first.
	for _, d := range r.ProcessExits {
		s.depart(d)
	}
	for _, d := range r.Deliveries {
		s.noteDelivery(r.Node, d)
	}
	for _, retry := range r.Retries {
		s.retry(r.Node, retry)
	}
	for _, run := range r.NotStarted {
		s.neverStarted(r.Node, run)
	}
	for _, e := range r.Events {
		j := s.current(e.Run)
		if j == nil {
			continue
		}
		if share := j.Allocation.On(r.Node); share == nil || share.Released {
			continue
		}
		switch {
		case e.StepEnded != nil:
			excused := slices.ContainsFunc(r.Retries, func(retry Retry) bool { return retry.Run == e.Run })
			s.stepEnded(edit(j), r.Node, e.StepEnded, excused)
		case e.Stopping != nil && e.Stopping.Kind != job.ByJobEnd:
			s.stop(j, e.Stopping)
		case e.Ended != nil:
			s.judgeNode(r.Node, j, e.Ended)
			s.runEnded(edit(j), r.Node, e.Ended)
		}
	}
}

func (s *State) stepEnded(j *job.Job, node string, e *contract.StepEnd, excused bool) {
	step := j.Step(e.Step)
	if e.Step == job.ExternStep && (step == nil || step.On(node) == nil) {
		step = s.widenExtern(j, node)
	}
	if step == nil || step.On(node) == nil || step.On(node).Result != nil {
		return
	}
	s.recordResult(j, step, node, e.Result)
	if e.Step == job.BatchStep {
		s.scriptEnded(j, node, e.Result)
		s.learnFromScript(j, node, e.Result, excused)
	}
	s.put(j)
}

// widenExtern adds a node to the extern step, which exists only where a login was adopted.
func (s *State) widenExtern(j *job.Job, node string) *job.Step {
	added := s.wholeStep(job.ExternStep, job.Allocation{*j.Allocation.On(node)})
	step := j.Step(job.ExternStep)
	if step == nil {
		added.Started = j.Started
		j.Steps = append(slices.Clip(j.Steps), added)
		return added
	}
	step = editStep(j, step)
	added.Allocs[0].Ranks = []int{len(step.Allocs)}
	step.Allocs = append(step.Allocs, added.Allocs[0])
	return step
}

func (s *State) scriptEnded(j *job.Job, node string, result job.StepResult) {
	// A kill for memory or a bad launch is the script's own failure; other causes stopped the whole run.
	stoppedBy := result.Cause
	if stoppedBy != nil && (stateFor(stoppedBy.Kind) == job.Failed || stoppedBy.Kind == job.ByMemory) {
		stoppedBy = nil
	}
	if stoppable(j) {
		s.beginToEnd(j, stoppedBy)
	}
	// A script that ended by itself, before a stop that nobody asked for reached it, keeps its result.
	if c := j.Cause; c != nil && stoppedBy == nil {
		unasked := stateFor(c.Kind) == job.NodeFail || c.Kind == job.ByPreemption
		if unasked && result.Exit == (job.Exit{}) || c.Kind == job.ByNodeSilence && c.Node == node {
			j.Cause = nil
		}
	}
	if j.Cause == nil {
		j.Exit = result.Exit
	}
	if elapsed := result.Elapsed; elapsed > 0 {
		if c := j.Cause; c != nil && c.Kind == job.ByTimeLimit { // The limit also counts the time before the script began.
			elapsed = max(elapsed, c.Time)
		}
		j.Ended = j.Started.Add(j.SuspendedFor + elapsed)
	}
	if j.State.Ended() {
		j.State, j.Cause = s.outcome(j)
	} else {
		j.Outcome, _ = s.outcome(j)
	}
}

// runEnded takes a node's word, or the word of someone who may speak for it, that nothing of a run remains there.
func (s *State) runEnded(j *job.Job, node string, result *contract.RunResult) {
	if stoppable(j) {
		s.beginToEnd(j, cmp.Or(result.Cause, &job.Cause{Kind: job.ByNodeLoss, Node: node, Detail: "it ended the job unasked"}))
	}
	s.endSteps(j, node, result.Cause)
	j.Allocation = slices.Clone(j.Allocation)
	share := j.Allocation.On(node)
	share.Released = true
	share.Usage = result.Usage
	share.Samples = result.Samples
	s.settle(j)
}
