package state

// A run ends in two stages. It becomes COMPLETING when something ends it, and takes its final state when its nodes
// have released it. This file has both, and decides which final state that is.

import (
	"slices"

	"skerry/job"
)

// stoppable reports whether nothing has begun to end the job.
func stoppable(j *job.Job) bool {
	return j.State == job.Pending || j.State == job.Running || j.State == job.Suspended
}

// stop ends a job that waits, and makes one that runs COMPLETING. It stores the result.
func (s *State) stop(j *job.Job, cause *job.Cause) {
	if !stoppable(j) {
		return
	}
	j = copyJob(j)
	if j.State == job.Pending {
		j.State = stateFor(cause.Kind)
		j.Cause = cause
		j.Ended = s.now
	} else {
		s.beginToEnd(j, cause)
	}
	s.put(j)
}

// beginToEnd makes a copy of a running job COMPLETING. The cause is nil when its own program ended it.
func (s *State) beginToEnd(j *job.Job, cause *job.Cause) {
	s.endSuspension(j)
	j.State = job.Completing
	j.Cause = cause
	j.Ended = s.now
	j.Outcome, _ = s.outcome(j)
}

// endIfReleased stores a changed copy of a job. If the job is COMPLETING and no node is awaited any more, it first
// gives the job its final state, or requeues it. A lost node is not awaited, though its alloc stays booked.
func (s *State) endIfReleased(j *job.Job) {
	if j.NeverStarted && j.State == job.NodeFail && !j.Allocation.Booked() {
		s.requeueUnstarted(j)
		return
	}
	awaited := func(alloc job.NodeAlloc) bool { return !alloc.Released && !s.isLost(alloc.Node) }
	if j.State != job.Completing || slices.ContainsFunc(j.Allocation, awaited) {
		s.put(j)
		return
	}
	s.finishRun(j)
	unreleased := slices.IndexFunc(j.Allocation, func(alloc job.NodeAlloc) bool { return !alloc.Released })
	if unreleased < 0 && runsAgain(j) {
		s.requeue(j)
		return
	}
	// The run may live on at a silent node, so a requeue could run the job twice at once.
	if unreleased >= 0 && j.State == job.Requeued {
		j.State = job.NodeFail
		j.Cause = s.silenceCause(j.Allocation[unreleased].Node)
	}
	if !s.inFormat1() {
		s.holdIfAwaited(j)
	}
	s.put(j)
}

// finishRun gives a copy of a job and its steps their final states, and charges its owner for the run.
func (s *State) finishRun(j *job.Job) {
	for _, step := range j.Steps {
		// A silent node has not reported on such a step. A late result corrects it.
		if step.State == job.Running {
			s.endStep(j, copyStep(j, step))
		}
	}
	j.State, j.Cause = s.outcome(j)
	j.Outcome = ""
	if s.inFormat1() {
		s.Ledger = s.Ledger.ChargedInFormat1(s.Cluster(), j)
	} else {
		s.Ledger = s.Ledger.Charged(s.Cluster(), j)
	}
}

// stateFor is the final state of a job that this kind of cause has ended.
func stateFor(kind job.CauseKind) job.State {
	switch kind {
	case job.ByTimeLimit, job.ByCPUTime:
		return job.Timeout
	case job.ByMemory, job.ByGPUMemory:
		return job.OutOfMemory
	case job.ByNodeSilence, job.ByNodeLoss, job.ByNodeFault, job.ByLease:
		return job.NodeFail
	case job.ByBadLaunch, job.ByTask:
		return job.Failed
	case job.ByPreemption:
		return job.Preempted
	case job.ByRequeue:
		return job.Requeued
	case job.ByDeadline:
		return job.Deadline
	}
	return job.Cancelled
}

// outcome is the final state of a run and its cause, by what its record says so far.
func (s *State) outcome(j *job.Job) (job.State, *job.Cause) {
	if j.Cause != nil {
		return stateFor(j.Cause.Kind), j.Cause
	}
	if j.Exit == (job.Exit{}) {
		// A script does not always notice that the kernel killed one of its workers.
		batch := j.Step(job.BatchStep)
		if batch != nil && batch.State == job.OutOfMemory && !s.inFormat1() {
			return job.OutOfMemory, batch.Cause
		}
		return job.Completed, nil
	}
	for _, step := range j.Steps {
		if step.Cause != nil && step.Cause.Kind == job.ByMemory {
			return job.OutOfMemory, step.Cause
		}
	}
	if step := mainStep(j); step != nil && step.Cause != nil && stateFor(step.Cause.Kind) == job.Failed {
		return job.Failed, step.Cause
	}
	return job.Failed, nil
}

// mainStep is the step that stands for a job: its script, or else the last step of its srun. It may be nil.
func mainStep(j *job.Job) *job.Step {
	for _, step := range slices.Backward(j.Steps) {
		if step.ID == job.BatchStep || !j.Request.Batch && step.ID >= 0 {
			return step
		}
	}
	return nil
}
