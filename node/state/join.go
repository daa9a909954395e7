package state

import (
	"skerry/job"
)

// join applies a node's hello. A node says hello to each new leader, and after each start of its daemon.
func (s *State) join(joined *Joined) {
	s.auditJoin(s.nodes[joined.Name], joined)
	var n Node
	if old := s.nodes[joined.Name]; old != nil {
		n = *old
	}
	wiped := n.Journal != joined.Journal
	recovered := n.Epoch < s.Epoch
	known := n.Machine
	s.finishReboot(&n, joined.Boot)
	n.Joined = *joined
	if !s.inFormat1() {
		n.Machine = joined.Machine.Recalling(known)
	}
	n.Holds = nil // They are of use only now.
	n.JoinedAt = s.now
	n.Epoch = s.Epoch
	n.Lost = nil
	n.HadGPUs = max(n.HadGPUs, joined.Machine.CountGPUs())
	s.putNode(n)
	if recovered {
		s.holdUnaccounted(joined)
		s.releaseAccounted(joined)
	}
	if wiped {
		s.failRunsOn(n.Name, nodeLoss(n.Name, "it came back without its data"))
	}
	s.holdUnrecordedStarts(joined)
	if s.Alone {
		s.dropFormerNames(joined)
	}
}

func nodeLoss(node, detail string) *job.Cause {
	return &job.Cause{Kind: job.ByNodeLoss, Node: node, Detail: detail}
}

// holdUnrecordedStarts holds each waiting job that the node has run all the same. The entry of its start was lost in a
// recovery, and only its owner can say whether to run it again.
func (s *State) holdUnrecordedStarts(joined *Joined) {
	for _, run := range joined.Holds {
		j := s.findRun(run)
		if j == nil || j.State != job.Pending || j.Array.Shared() {
			continue
		}
		j = copyJob(j)
		j.Attempt++
		j.Hold = job.HeldByUser
		j.Cause = nodeLoss(joined.Name, "the record of its start there was lost in a recovery")
		s.put(j)
	}
}

// dropFormerNames is for a cluster of one, which is that machine whatever it is called today.
func (s *State) dropFormerNames(joined *Joined) {
	for _, other := range s.Nodes() {
		if other.Journal == joined.Journal && other.Name != joined.Name {
			s.failRunsOn(other.Name, nodeLoss(other.Name, "it was renamed"))
			delete(s.nodes, other.Name)
			s.cluster = nil
		}
	}
}
