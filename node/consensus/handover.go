package consensus

// This file is what a replica does before a clean stop, so that the cluster goes on with no wait for an election.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
	"skerry/node/consensus/autopilot"
)

const (
	// transferTimeouts is for how many election timeouts a leader that stops waits for its successor.
	transferTimeouts = 3
	// passVoteTimeout is long because a cluster of two stops unless the vote passes.
	passVoteTimeout = 15 * time.Second
)

// errOtherNodeDown means that there is nobody to pass the vote to.
var errOtherNodeDown = errors.New("the other node does not answer")

// handOver ends any Term and transfers the lead. Of two servers, the one that stops gives up its vote as well, so that
// the other can go on alone. A failure is no warning if the others may be stopping too.
func (r *replica) handOver() {
	const failure = "could not hand over the lead"
	m := r.member
	r.stopLeading()
	servers := r.servers(m.members())

	if other, ok := otherOfTwo(servers); ok {
		err := r.passVote(other)
		if errors.Is(err, errOtherNodeDown) {
			m.log.Info(failure, "error", err)
		} else if err != nil {
			m.log.Warn(failure, "error", err)
		}
		return
	}

	successor, ok := autopilot.Successor(servers)
	if !ok || r.raft.State() != raft.Leader {
		return
	}
	ctx, cancel := context.WithTimeout(r.raft.Context(), transferTimeouts*m.config.Timeout)
	defer cancel()
	if err := r.transferLeadership(ctx, successor); err != nil {
		m.log.Info(failure, "error", err)
	}
}

// otherOfTwo returns the other server, if there are two and that one may vote.
func otherOfTwo(servers []autopilot.Server) (autopilot.Server, bool) {
	if len(servers) != 2 {
		return autopilot.Server{}, false
	}
	var others []autopilot.Server
	for _, server := range servers {
		if !server.Leader && server.Eligible {
			others = append(others, server)
		}
	}
	if len(others) != 1 {
		return autopilot.Server{}, false
	}
	return others[0], true
}

// passVote promotes the other server and then demotes this one. It does nothing if this one has no vote.
//
// It keeps trying for as long as the other node answers a ping. Raft's progress is no guide to that, since it takes a
// node that has just come back for unresponsive.
func (r *replica) passVote(other autopilot.Server) error {
	m := r.member
	ctx, cancel := context.WithTimeout(r.raft.Context(), passVoteTimeout)
	defer cancel()
	var err error
	for r.raft.HasVoter(r.raft.ID()) {
		if pingErr := m.ping(ctx, m.peerByID(other.Node.ID)); pingErr != nil {
			return fmt.Errorf("%w: %w", errOtherNodeDown, pingErr)
		}
		if r.raft.HasVoter(other.ID) {
			err = r.demote(ctx, r.raft.ID())
		} else {
			err = r.promote(ctx, other)
		}
		if err != nil && !wake.After(ctx, m.intervals.retry) {
			return errors.Join(err, ctx.Err())
		}
	}
	return err
}
