package consensus

// This file lets the leader's caller take nodes down on purpose, without costing the majority.

import (
	"slices"

	"skerry/bus"
	"skerry/node/consensus/autopilot"
)

// Votes says, by name, which nodes hold the state.
type Votes struct {
	Voters []string
	// Stalled lists the voters that take no entries.
	Stalled []string
	// Copies lists the replicas without a vote.
	Copies []string
}

// Reboots is what the leader's caller is about to take down.
type Reboots struct {
	// Nodes may go down at any moment. They get neither a vote nor the lead, and no majority counts on them.
	Nodes []string
	// Resign has this node pass the lead on, and its vote too if that is the only one.
	Resign bool
}

// Votes never blocks.
func (t *Term) Votes() Votes {
	info := t.publishedInfo()
	votes := Votes{Voters: info.voterNames(), Stalled: info.Stalled}
	for _, replica := range info.Replicas {
		if !replica.Voter {
			votes.Copies = append(votes.Copies, replica.Name)
		}
	}
	return votes
}

// ExpectReboots holds until its next call, or the end of the term. It never blocks.
func (t *Term) ExpectReboots(reboots Reboots) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reboots = reboots
}

func (t *Term) expectedReboots() Reboots {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reboots
}

// nextChange is autopilot.NextChange with regard to the reboots. It changes both lists.
func (r Reboots) nextChange(servers []autopilot.Server, standbys []bus.Peer) autopilot.Change {
	for i := range servers {
		if server := &servers[i]; !server.Leader && slices.Contains(r.Nodes, server.Node.Name) {
			server.Unresponsive = true
		}
	}
	if r.Resign {
		if change := autopilot.NextChangeToResign(servers); change.Action != autopilot.None {
			return change
		}
	}
	isRebooting := func(node bus.Peer) bool { return slices.Contains(r.Nodes, node.Name) }
	return autopilot.NextChange(servers, slices.DeleteFunc(standbys, isRebooting))
}
