package state

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
)

// holdUnaccounted deals with the runs that a recovered state has on a node, and the node has not.
// They may have run to an end that was lost, so launching them would run them twice.
func (s *State) holdUnaccounted(joined *Joined) {
	s.eachBooked(joined.Name, func(j *job.Job) {
		if !slices.Contains(joined.Holds, j.Run()) {
			j.Hold = cmp.Or(j.Hold, job.HeldByUser)
			s.runEnded(j, joined.Name, &contract.RunResult{Cause: &job.Cause{Kind: job.ByNodeLoss, Node: joined.Name, Detail: "the record of its end there was lost in a recovery"}})
		}
	})
}

// releaseAccounted lifts a recovery's hold from the runs that go on, since nothing of their fate was lost.
func (s *State) releaseAccounted(joined *Joined) {
	for _, run := range joined.Holds {
		if j := s.current(run); j != nil && j.Recovered && j.State == job.Running && !s.inFormat1() {
			j = edit(j)
			j.Hold = ""
			j.Recovered = false
			s.put(j)
		}
	}
}

func (s *State) isLost(node string) bool { return s.nodes[node] == nil || s.nodes[node].Lost != nil }

func (s *State) silence(node string) *job.Cause {
	return &job.Cause{Kind: job.ByNodeSilence, Node: node, Time: s.Settings.NodeTimeout}
}

// eachBooked calls visit with a copy of each job that has an unreleased share of the node.
func (s *State) eachBooked(node string, visit func(*job.Job)) {
	for _, id := range s.Involving(node) {
		if share := s.jobs[id].Allocation.On(node); share != nil && !share.Released {
			visit(edit(s.jobs[id]))
		}
	}
}

// speakFor ends everything on a node that cannot say so itself.
func (s *State) speakFor(node string, cause *job.Cause) {
	s.eachBooked(node, func(j *job.Job) { s.runEnded(j, node, &contract.RunResult{Cause: cause}) })
	s.giveUpProcesses(node)
}

func (s *State) giveUpProcesses(node string) {
	for _, id := range s.Involving(node) {
		for _, p := range Watched(s.jobs[id]) {
			if p.Node == node {
				s.depart(ProcessExit{Job: id, Process: p})
			}
		}
	}
}

// lose gives up on a silent node. Silence proves nothing, so only a job whose lease has run out is known to be over.
func (s *State) lose(name string) {
	if s.isLost(name) {
		return
	}
	n := *s.nodes[name]
	n.Lost = &api.Notice{Reason: "Not responding", At: s.now}
	s.putNode(n)
	s.eachBooked(name, func(j *job.Job) {
		if j.Request.Requeue == job.RequeueLeased {
			s.runEnded(j, name, &contract.RunResult{Cause: s.silence(name)})
			return
		}
		if stoppable(j) {
			s.beginToEnd(j, s.silence(name))
		}
		s.settle(j)
	})
	s.giveUpProcesses(name)
}
