package state

// This file is what becomes of the runs on a node that cannot report on them.

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/schema"
)

// isLost is true of a node that has been deleted, too.
func (s *State) isLost(node string) bool { return s.nodes[node] == nil || s.nodes[node].Lost != nil }

func (s *State) silenceCause(node string) *job.Cause {
	return &job.Cause{Kind: job.ByNodeSilence, Node: node, Time: s.Settings.NodeTimeout}
}

// eachBooked calls visit with a copy of each job that has a booked alloc on the node.
func (s *State) eachBooked(node string, visit func(*job.Job)) {
	for _, id := range s.Involving(node) {
		if j := s.jobs[id]; isBookedOn(j, node) {
			visit(copyJob(j))
		}
	}
}

// loseNode gives up on a node that has been silent for too long. Its jobs end, but silence proves nothing, so their
// allocs there stay booked. Only a leased job is known to be over, since its lease has run out.
func (s *State) loseNode(name string) {
	if s.isLost(name) {
		return
	}
	n := *s.nodes[name]
	n.Lost = &schema.Notice{Reason: "Not responding", At: s.now}
	if n.Settings.Workstation {
		n.Lost.Reason = "Workstation is off"
	}
	s.putNode(n)
	s.auditLoss(name)
	s.eachBooked(name, func(j *job.Job) {
		if j.Request.Requeue == job.RequeueLeased {
			s.runEnded(j, name, &contract.RunResult{Cause: s.silenceCause(name)})
			return
		}
		if stoppable(j) {
			s.beginToEnd(j, s.silenceCause(name))
		}
		s.endIfReleased(j)
	})
	s.giveUpProcesses(name)
}

// failRunsOn ends and releases everything on a node that is known to run nothing, and cannot say so itself.
func (s *State) failRunsOn(node string, cause *job.Cause) {
	s.eachBooked(node, func(j *job.Job) { s.runEnded(j, node, &contract.RunResult{Cause: cause}) })
	s.giveUpProcesses(node)
}

// holdUnaccounted ends and holds the runs that a recovered state has on a node, and that the node does not have.
// They may have run to an end whose record was lost, so launching them would run them twice.
func (s *State) holdUnaccounted(joined *Joined) {
	s.eachBooked(joined.Name, func(j *job.Job) {
		if slices.Contains(joined.Holds, j.Run()) {
			return
		}
		j.Hold = cmp.Or(j.Hold, job.HeldByUser)
		const detail = "the record of its end there was lost in a recovery"
		cause := &job.Cause{Kind: job.ByNodeLoss, Node: joined.Name, Detail: detail}
		s.runEnded(j, joined.Name, &contract.RunResult{Cause: cause})
	})
}

// releaseAccounted lifts a recovery's hold from the runs that go on, since nothing of their fate was lost.
func (s *State) releaseAccounted(joined *Joined) {
	if s.inFormat1() {
		return
	}
	for _, run := range joined.Holds {
		if j := s.findRun(run); j != nil && j.Recovered && j.State == job.Running {
			j = copyJob(j)
			j.Hold = ""
			j.Recovered = false
			s.put(j)
		}
	}
}
