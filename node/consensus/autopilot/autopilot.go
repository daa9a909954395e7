// Package autopilot decides which nodes hold the state, and which of those vote. It does no I/O and reads no clock.
//
// The leader describes the servers in raft's configuration and the standbys, which are the nodes that could be added.
// [NextChange] returns one step toward the wanted voters. The leader makes that step, and asks again.
//
// The cluster aims for one, three or five voters, the most that its nodes allow. A sole voter gets a second server
// without a vote, so that two disks have each entry. A new server starts without a vote, and is promoted once it has
// caught up.
//
// # What must hold
//
//   - The changes come to an end, if the servers' health stays as it is.
//   - No change leaves the voters without a majority that responds.
//   - A failed voter is removed only after its successor has a vote.
//   - A cluster that has three voters does not shrink by itself. An operator must remove a node, or forbid it to vote.
package autopilot

import (
	"slices"

	"skerry/bus"
)

// Action is a kind of change.
type Action int

// Each action applies to the Server of its Change, except AddNonvoter.
const (
	None               Action = iota // The voters are as good as they can be for now.
	AddNonvoter                      // The Node becomes a server without a vote.
	Promote                          // The server gets a vote, once it has caught up.
	Demote                           // The server loses its vote, and stays.
	Remove                           // The server leaves the configuration.
	TransferLeadership               // The server is to lead, so that it can remove the present leader.
)

// Change is one step toward the wanted voters.
type Change struct {
	Action Action
	Server Server
	Node   bus.Peer
}

// NextChange decides one change. The standbys are the live nodes that may vote and are not servers, best first.
func NextChange(servers []Server, standbys []bus.Peer) Change {
	wanted := wantedVoters(servers, len(standbys))
	voters := count(servers, isVoter)
	keptVoters := count(servers, isVoterToKeep)
	promotable := filter(servers, isPromotable)
	replacements := len(promotable) + len(standbys)

	// A failed server with no vote is worth keeping only while nothing could replace it.
	for _, s := range servers {
		if !s.Voter && (!s.Eligible || (s.Failed && replacements > 0)) {
			return Change{Action: Remove, Server: s}
		}
	}

	// Voters go only once all the replacements that are needed and can be had have their votes.
	replaced := keptVoters >= wanted || replacements == 0
	if voters > wanted && keptVoters > 0 && replaced {
		change := dropVoter(servers, wanted, keptVoters > wanted)
		if change.Action != None {
			return change
		}
	}

	wantedNonvoters := max(wanted-keptVoters, 0)
	if wanted == 1 {
		wantedNonvoters = 1 // It is either the sole voter's replacement or its second copy.
	}
	switch {
	case len(promotable) < wantedNonvoters && len(standbys) > 0:
		// All are added before any is promoted, so that the time with two voters is short.
		return Change{Action: AddNonvoter, Node: standbys[0]}
	case keptVoters < wanted && len(promotable) > 0:
		return Change{Action: Promote, Server: mostUpToDate(promotable)}
	case len(promotable) > wantedNonvoters:
		return Change{Action: Remove, Server: promotable[len(promotable)-1]}
	}
	return Change{}
}

// NextChangeToResign decides one change toward another leader. A sole voter first gives its second server a vote. The
// new leader then takes the old one's, by NextChange.
func NextChangeToResign(servers []Server) Change {
	if successor, ok := Successor(servers); ok {
		return Change{Action: TransferLeadership, Server: successor}
	}
	promotable := filter(servers, isPromotable)
	if CountVoters(servers) == 1 && len(promotable) > 0 {
		return Change{Action: Promote, Server: mostUpToDate(promotable)}
	}
	return Change{}
}

// wantedVoters returns 1, 3 or 5. An even number gains nothing, and two voters would stop when either died.
func wantedVoters(servers []Server, standbys int) int {
	// A voter keeps its place through a short silence, but a server without a vote must respond to count.
	usableServers := count(servers, func(s Server) bool {
		return s.Eligible && !s.Failed && (s.Voter || !s.Unresponsive)
	})
	usable := usableServers + standbys
	// Failed voters count here, so that three do not become one by themselves.
	eligibleVoters := count(servers, func(s Server) bool { return s.Voter && s.Eligible })
	switch {
	case usable >= 5:
		return 5
	case usable >= 3 || eligibleVoters >= 3:
		return 3
	default:
		return 1
	}
}

// dropVoter takes the vote from the voter that is of least use. One that is worth keeping goes only if there is a
// surplus of those.
func dropVoter(servers []Server, wanted int, surplus bool) Change {
	leastUsefulFirst := []func(Server) bool{
		func(s Server) bool { return !s.Eligible },
		func(s Server) bool { return s.Failed },
		func(s Server) bool { return surplus && s.Unresponsive },
		func(s Server) bool { return surplus && !s.Leader },
	}
	for _, unwanted := range leastUsefulFirst {
		i := slices.IndexFunc(servers, func(s Server) bool { return s.Voter && unwanted(s) })
		if i < 0 {
			continue
		}
		others := slices.Concat(servers[:i], servers[i+1:])
		if !majorityResponds(others) {
			continue
		}
		voter := servers[i]
		switch {
		case voter.Leader:
			if successor, ok := Successor(servers); ok {
				return Change{Action: TransferLeadership, Server: successor}
			}
			return Change{}
		case wanted == 1 && voter.Healthy():
			return Change{Action: Demote, Server: voter} // It becomes the second copy.
		default:
			return Change{Action: Remove, Server: voter}
		}
	}
	return Change{}
}

// Successor returns the voter that is best placed to lead next, if there is a healthy one besides the leader.
func Successor(servers []Server) (Server, bool) {
	others := filter(servers, func(s Server) bool { return s.Voter && !s.Leader && s.Healthy() })
	if len(others) == 0 {
		return Server{}, false
	}
	return mostUpToDate(others), true
}

func majorityResponds(servers []Server) bool {
	responding := count(servers, func(s Server) bool { return s.Voter && !s.Unresponsive })
	return 2*responding > count(servers, isVoter)
}

// mostUpToDate returns the server that holds the most entries, or the first of several such.
func mostUpToDate(servers []Server) Server {
	best := servers[0]
	for _, s := range servers {
		if s.MatchIndex > best.MatchIndex {
			best = s
		}
	}
	return best
}
