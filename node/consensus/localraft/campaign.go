package localraft

// This file makes the first election after the loss of a leader quick.
//
// Left to itself, a follower looks for silence at random times, up to three timeouts after the last heartbeat. It
// refuses pre-votes until then, and a candidate that was refused waits one or two more timeouts. Here every follower
// gives its leader up after exactly one timeout, and a candidate asks again. They would then all campaign together and
// split the vote, so they take turns.
//
// All this decides only when pre-votes are sent, which bind nobody. It ends soon after the loss, and raft's random
// timers then settle whatever it has not.

import (
	"bytes"
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

const (
	// turnsPerTimeout makes a turn longer than the time between two heartbeats, which is by how much the moments at
	// which two followers give up can differ.
	turnsPerTimeout = 4
	// preVotesPerTimeout is how often a candidate asks a voter that has not given the leader up yet.
	preVotesPerTimeout = 20
	// orderlyTimeouts is for how many timeouts after the loss candidates take turns. That outlasts the wait for a
	// voter of the first release, which gives its leader up only at raft's own pace.
	orderlyTimeouts = 3
)

// watchLeader has raft check for its leader as soon as that has been silent for the timeout. It runs until the instance
// stops.
func (in *Instance) watchLeader() {
	timeout := in.config.Timeout
	for pause := timeout; wake.After(in.ctx, pause); {
		pause = timeout - time.Since(in.LastContact())
		if pause > 0 {
			continue
		}
		pause = timeout
		if leader, _ := in.LeaderWithID(); leader != "" && in.State() == raft.Follower {
			in.checkForLeader()
		}
	}
}

// leaderLoss is what a voter knows of the last time that it gave a leader up.
type leaderLoss struct {
	leader raft.ServerID
	at     time.Time
	// bestRival is the best request for a pre-vote that has come since, or nil.
	bestRival *raft.RequestPreVoteRequest
}

// lossTracker follows raft's observations to keep a leaderLoss.
type lossTracker struct {
	mu     sync.Mutex // It guards the fields below.
	leader raft.ServerID
	loss   leaderLoss
}

// observe is a raft.FilterFn that lets nothing through. Unlike a channel's reader, it is never behind raft.
func (t *lossTracker) observe(observation *raft.Observation) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch seen := observation.Data.(type) {
	case raft.LeaderObservation:
		if seen.LeaderID == "" {
			t.loss = leaderLoss{leader: t.leader, at: time.Now()}
		}
		t.leader = seen.LeaderID
	case raft.RequestPreVoteRequest:
		if t.loss.bestRival == nil || isBetterCandidate(&seen, t.loss.bestRival) {
			t.loss.bestRival = &seen
		}
	}
	return false
}

func (t *lossTracker) latest() leaderLoss {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.loss
}

// isBetterCandidate prefers the later log, since its holder would refuse the other, and then the earlier turn.
func isBetterCandidate(a, b *raft.RequestPreVoteRequest) bool {
	byLog := cmp.Or(cmp.Compare(a.LastLogTerm, b.LastLogTerm), cmp.Compare(a.LastLogIndex, b.LastLogIndex))
	return cmp.Or(byLog, bytes.Compare(b.ID, a.ID)) > 0
}

// mayCampaign reports whether the sender of a request has had its turn come, and knows of no better candidate.
// The voters that are left take their turns in the order of their ids.
func (loss leaderLoss) mayCampaign(own *raft.RequestPreVoteRequest, servers []raft.Server, turn time.Duration) bool {
	if loss.bestRival != nil && isBetterCandidate(loss.bestRival, own) {
		return false
	}
	ownTurn := loss.at
	for _, server := range servers {
		if server.Suffrage == raft.Voter && server.ID != loss.leader && server.ID < raft.ServerID(own.ID) {
			ownTurn = ownTurn.Add(turn)
		}
	}
	return !time.Now().Before(ownTurn)
}

// RequestPreVote waits for this voter's turn, and then asks until the pre-vote is granted.
func (t *transport) RequestPreVote(
	id raft.ServerID,
	target raft.ServerAddress,
	request *raft.RequestPreVoteRequest,
	reply *raft.RequestPreVoteResponse,
) error {
	in := t.instance
	timeout := in.config.Timeout
	send := func() error { return t.NetworkTransport.RequestPreVote(id, target, request, reply) }
	mayCampaign := func() bool { return in.losses.latest().mayCampaign(request, in.Servers(), timeout/turnsPerTimeout) }

	for time.Since(in.losses.latest().at) < orderlyTimeouts*timeout {
		if mayCampaign() {
			if err := retryPastStaleConns(send); err != nil {
				return err
			}
			// A better candidate's request may have crossed this one.
			if reply.Term > request.Term || (reply.Granted && mayCampaign()) {
				return nil
			}
		}
		running := wake.After(in.ctx, timeout/preVotesPerTimeout)
		if !running || in.State() != raft.Candidate || in.CurrentTerm() >= request.Term {
			*reply = raft.RequestPreVoteResponse{} // This round is over, so the request counts as refused.
			return nil
		}
	}
	return retryPastStaleConns(send)
}
