package state

import (
	"cmp"
	"slices"

	"skerry/job"
)

// maxNodeFailures is how often a job is rerun for its nodes' faults before it is held. It may be what breaks them.
const maxNodeFailures = 10

// runsAgain reports whether a run, once it is over on every node, is followed by another.
func runsAgain(j *job.Job) bool {
	if j.Cause == nil || !j.Request.Batch {
		return false
	}
	switch j.Cause.Kind {
	case job.ByRequeue:
		return true
	case job.ByNodeFault:
		// A fault on the script's own node means that nothing has run, so even --no-requeue allows it.
		return j.Request.Requeue != job.RequeueNever || j.Cause.Node == j.Allocation[0].Node
	case job.ByBadLaunch:
		// The node is to be avoided only if the leader has found another one to try.
		return slices.Contains(j.Avoid, j.Cause.Node)
	case job.ByNodeLoss, job.ByPreemption:
		return j.Request.Requeue != job.RequeueNever
	case job.ByLease, job.ByNodeSilence:
		return j.Request.Requeue == job.RequeueLeased
	}
	return false
}

// requeue gives history an ended run, and queues the job's next attempt.
func (s *State) requeue(ended *job.Job) {
	s.addRow(ended, true)
	s.count(s.jobs[ended.ID], ended)
	next := &job.Job{
		ID:           ended.ID,
		Attempt:      ended.Attempt + 1,
		NodeFailures: ended.NodeFailures,
		FalseStarts:  ended.FalseStarts,
		User:         ended.User,
		Request:      ended.Request,
		Array:        ended.Array,
		State:        job.Pending,
		Hold:         ended.Hold,
		Priority:     ended.Priority,
		Recovered:    ended.Recovered,
		Avoid:        ended.Avoid,
		Submitted:    ended.Submitted,
		Partition:    ended.Partition,
		TimeLimit:    max(0, ended.TimeLimit-ended.Extended),
		Cause:        ended.Cause,
	}
	if ended.CutBy != "" { // That limit was for one run, and the job has none of its own.
		next.TimeLimit = 0
	}
	if scriptNeverBegan(ended) && !s.inFormat1() {
		next.FalseStarts++
	}
	if ended.State == job.NodeFail {
		next.NodeFailures++
		if next.NodeFailures%maxNodeFailures == 0 {
			next.Hold = cmp.Or(next.Hold, job.HeldByUser)
		}
	}
	s.put(next)
}

func scriptNeverBegan(j *job.Job) bool {
	if j.Cause == nil || len(j.Allocation) == 0 || j.Cause.Node != j.Allocation[0].Node {
		return false
	}
	return j.Cause.Kind == job.ByNodeFault || j.Cause.Kind == job.ByBadLaunch
}
