package state

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// maxMishaps is how often a job is rerun for its nodes' faults before it is held: it may be what breaks them.
const maxMishaps = 10

func stoppable(j *job.Job) bool {
	return j.State == job.Pending || j.State == job.Running || j.State == job.Suspended
}

// stop ends a job: at once if it waits, and otherwise when its nodes have let go. It takes over j.
func (s *State) stop(j *job.Job, cause *job.Cause) {
	if !stoppable(j) {
		return
	}
	j = edit(j)
	if j.State == job.Pending {
		j.State = stateFor(cause.Kind)
		j.Cause = cause
		j.Ended = s.now
	} else {
		s.beginToEnd(j, cause)
	}
	s.put(j)
}

// beginToEnd makes a running job COMPLETING. Cause is nil when its own program ended it.
func (s *State) beginToEnd(j *job.Job, cause *job.Cause) {
	s.wake(j)
	j.State = job.Completing
	j.Cause = cause
	j.Ended = s.now
	j.Outcome, _ = s.outcome(j)
}

// wake ends a suspension.
func (s *State) wake(j *job.Job) {
	if j.State == job.Suspended {
		j.State, j.SuspendedFor, j.SuspendedAt = job.Running, j.SuspendedFor+s.now.Sub(j.SuspendedAt), time.Time{}
	}
}

func stateFor(kind job.CauseKind) job.State {
	switch kind {
	case job.ByTimeLimit, job.ByCPUTime:
		return job.Timeout
	case job.ByMemory:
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

// outcome judges a run from its record.
func (s *State) outcome(j *job.Job) (job.State, *job.Cause) {
	if j.Cause != nil {
		return stateFor(j.Cause.Kind), j.Cause
	}
	if j.Exit == (job.Exit{}) {
		// A script does not always notice that the kernel killed one of its workers.
		if batch := j.Step(job.BatchStep); batch != nil && batch.State == job.OutOfMemory && !s.inFormat1() {
			return job.OutOfMemory, batch.Cause
		}
		return job.Completed, nil
	}
	for _, step := range j.Steps {
		if step.Cause != nil && step.Cause.Kind == job.ByMemory {
			return job.OutOfMemory, step.Cause
		}
	}
	// The step that stands for the job is its script, or the last of its own srun.
	for _, step := range slices.Backward(j.Steps) {
		if step.ID == job.BatchStep || !j.Request.Batch && step.ID >= 0 {
			if step.Cause != nil && stateFor(step.Cause.Kind) == job.Failed {
				return job.Failed, step.Cause
			}
			break
		}
	}
	return job.Failed, nil
}

// runsAgain reports whether a run that is over on every node is followed by another.
func runsAgain(j *job.Job) bool {
	if j.Cause == nil || !j.Request.Batch {
		return false
	}
	switch j.Cause.Kind {
	case job.ByRequeue:
		return true
	case job.ByNodeFault: // On the script's node, that means that nothing ran.
		return j.Request.Requeue != job.RequeueNever || j.Cause.Node == j.Allocation[0].Node
	case job.ByBadLaunch: // The leader has found another node to try.
		return slices.Contains(j.Avoid, j.Cause.Node)
	case job.ByNodeLoss, job.ByPreemption:
		return j.Request.Requeue != job.RequeueNever
	case job.ByLease, job.ByNodeSilence:
		return j.Request.Requeue == job.RequeueLeased
	}
	return false
}

// settle stores a changed job, and ends it if that was the last word awaited.
// A node that is down is not awaited, though its share stays booked.
func (s *State) settle(j *job.Job) {
	if j.NeverStarted && j.State == job.NodeFail && !j.Allocation.Booked() {
		s.requeueUnstarted(j)
		return
	}
	awaited := func(share job.NodeAlloc) bool { return !share.Released && !s.isLost(share.Node) }
	if j.State != job.Completing || slices.ContainsFunc(j.Allocation, awaited) {
		s.put(j)
		return
	}
	for _, step := range j.Steps {
		if step.State == job.Running {
			s.abandonStep(j, step)
		}
	}
	j.State, j.Cause = s.outcome(j)
	j.Outcome = ""
	if s.inFormat1() {
		s.Ledger = s.Ledger.ChargedInFormat1(s.Cluster(), j)
	} else {
		s.Ledger = s.Ledger.Charged(s.Cluster(), j)
	}
	switch {
	case runsAgain(j) && !j.Allocation.Booked():
		s.requeue(j)
	case j.State == job.Requeued && j.Allocation.Booked(): // The old run may live on, on a silent node.
		j.State, j.Cause = job.NodeFail, s.silence(j.Allocation[slices.IndexFunc(j.Allocation, func(sh job.NodeAlloc) bool { return !sh.Released })].Node)
		fallthrough
	default:
		if !s.inFormat1() {
			s.holdIfAwaited(j)
		}
		s.put(j)
	}
}

// requeue files an ended run in history, and queues the next.
func (s *State) requeue(ended *job.Job) {
	s.archive(ended, true)
	j := &job.Job{
		ID: ended.ID, Attempt: ended.Attempt + 1, NodeFailures: ended.NodeFailures, User: ended.User, Request: ended.Request, Array: ended.Array,
		State: job.Pending, Hold: ended.Hold, Priority: ended.Priority, Submitted: ended.Submitted,
		Partition: ended.Partition, TimeLimit: max(0, ended.TimeLimit-ended.Extended), Cause: ended.Cause,
		Recovered: ended.Recovered, Avoid: ended.Avoid, FalseStarts: ended.FalseStarts,
	}
	if scriptNeverBegan(ended) && !s.inFormat1() {
		j.FalseStarts++
	}
	if ended.State == job.NodeFail {
		j.NodeFailures++
		if j.NodeFailures%maxMishaps == 0 {
			j.Hold = cmp.Or(j.Hold, job.HeldByUser)
		}
	}
	s.put(j)
}

func scriptNeverBegan(j *job.Job) bool {
	if j.Cause == nil || len(j.Allocation) == 0 || j.Cause.Node != j.Allocation[0].Node {
		return false
	}
	return j.Cause.Kind == job.ByNodeFault || j.Cause.Kind == job.ByBadLaunch
}

func (s *State) release(r *api.Released, by Caller) *api.Error {
	j := s.jobs[r.Job]
	switch {
	case j == nil:
		return UnknownJob(job.Ref{ID: r.Job})
	case !by.Owns(j):
		return Denied(j)
	case j.Request.Batch:
		return api.Errorf(api.Invalid, "job %d is a batch job; end it with scancel", j.ID)
	case j.State == job.Pending:
		s.stop(j, cancelledBy(by))
	case stoppable(j):
		j = edit(j)
		j.Exit = r.Exit
		s.beginToEnd(j, nil)
		s.put(j)
	}
	return nil
}
