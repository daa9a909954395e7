package autopilot

import (
	"slices"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/gossip"
)

// Server is a replica in raft's configuration, as the leader sees it.
type Server struct {
	ID      raft.ServerID // This is the replica's id.
	Address raft.ServerAddress
	Node    bus.Peer
	Voter   bool
	Leader  bool

	// Eligible means that its node's config lets it vote.
	Eligible bool
	// Unresponsive means that it takes no entries just now.
	Unresponsive bool
	// Failed means that it should be replaced: it has been unresponsive for the grace period, or its node has come back
	// without it. A failed server is also Unresponsive.
	Failed bool
	// MatchIndex is the last index that it is known to hold.
	MatchIndex uint64
}

// Healthy reports whether the server could vote or lead now.
func (s Server) Healthy() bool { return s.Eligible && !s.Unresponsive }

// WithGossip adds what the server's node says of itself. Reachable is whether the replica answered raft's latest
// request. Gossip lags, so a replica that answers is believed over it.
func (s Server) WithGossip(members []gossip.Member, reachable bool) Server {
	for _, member := range members {
		if member.ID == s.Node.ID {
			s.Eligible = member.MayVote
		}
		// The node is matched by name, since a wiped one comes back with another id.
		backWithoutIt := member.Name == s.Node.Name && !member.Down() && member.ReplicaID != string(s.ID)
		// For a voter, one failed request is enough. Otherwise each new leader would count it as sound for a while,
		// and remove its successor.
		looksGone := s.Unresponsive || (s.Voter && !reachable)
		if backWithoutIt && looksGone {
			s.Unresponsive = true
			s.Failed = true
		}
	}
	return s
}

// WithLastResorts lets the last resorts vote if no other node can. One that is down can for as long as it has a copy of
// the state, so the votes do not move whenever it restarts. The members are changed in place.
func WithLastResorts(members []gossip.Member) []gossip.Member {
	canVote := func(m gossip.Member) bool { return m.MayVote && (!m.Down() || m.ReplicaID != "") }
	if slices.ContainsFunc(members, canVote) {
		return members
	}
	for i := range members {
		if members[i].LastResort {
			members[i].MayVote = true
		}
	}
	return members
}

// CountVoters returns how many of the servers have a vote.
func CountVoters(servers []Server) int { return count(servers, isVoter) }

func isVoter(s Server) bool { return s.Voter }

func isPromotable(s Server) bool { return !s.Voter && s.Healthy() }

// isVoterToKeep is true also during a short silence.
func isVoterToKeep(s Server) bool { return s.Voter && s.Eligible && !s.Failed }

func filter(servers []Server, keep func(Server) bool) []Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s Server) bool { return !keep(s) })
}

func count(servers []Server, match func(Server) bool) int { return len(filter(servers, match)) }
