package state

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/schema"
)

// A run that is given up for a node may turn out never to have reached the node of its script. It then goes back
// to the queue. It is held there if anyone may have acted on its failure: by cancelling it, by depending on it,
// or by submitting it again.

// rerunUnaskedWithin is how long after its NODE_FAIL a job is taken not to have been submitted again.
const rerunUnaskedWithin = time.Hour

// mayNotHaveStarted reports whether a booked run was given up for a node, and could yet be queued again.
func mayNotHaveStarted(j *job.Job) bool {
	if j.Cause == nil || !j.Request.Batch || !j.Allocation.Booked() {
		return false
	}
	return j.NeverStarted || j.Cause.Kind == job.ByNodeSilence || j.Cause.Kind == job.ByNodeLoss
}

// neverStarted takes the word of a script's node that the run had not reached it.
// Nothing of the job has run then, so it may run whatever it said of requeueing.
func (s *State) neverStarted(node string, run job.Run) {
	j := s.findRun(run)
	if j == nil || !mayNotHaveStarted(j) || j.Allocation[0].Node != node || j.Allocation[0].Released {
		return
	}
	j = copyJob(j)
	detail := j.Cause.Node + " was lost before the script had begun"
	j.Cause = &job.Cause{Kind: job.ByNodeFault, Node: node, Detail: detail}
	j.NeverStarted = true
	s.put(j)
}

// requeueUnstarted queues a job again that had ended as NODE_FAIL, once all of its nodes have let go of it.
func (s *State) requeueUnstarted(j *job.Job) {
	if s.now.Sub(j.Ended) > rerunUnaskedWithin && j.Hold == "" {
		j.Hold = job.HeldByUser
	}
	s.requeue(j)
}

// holdIfAwaited holds a copy of a job that is about to end as NODE_FAIL, if other jobs will act on that.
func (s *State) holdIfAwaited(j *job.Job) {
	group := s.singletonGroupOf(j)
	byName := group != nil && len(group.waiting) > 0
	byID := len(s.waiters[j.ID]) > 0 || len(s.waiters[submissionID(j)]) > 0
	if (byName || byID) && mayNotHaveStarted(j) && j.Hold == "" {
		j.Hold = job.HeldByUser
	}
}

// holdLostRuns holds the given-up runs that a cancel picks, and returns them. The cancel itself passes over them, since
// they have ended.
func (s *State) holdLostRuns(f *schema.JobFilter, by Caller) (held []*job.Job) {
	for _, j := range s.Booked() {
		if !mayNotHaveStarted(j) || j.Hold != "" || !by.Owns(j) || !f.Passes(j) {
			continue
		}
		names := func(ref job.Ref) bool { return ref.Step == nil && ref.Select(j) != nil }
		if len(f.Refs) == 0 || slices.ContainsFunc(f.Refs, names) {
			j = copyJob(j)
			j.Hold = job.HeldByUser
			s.put(j)
			held = append(held, j)
		}
	}
	return held
}
