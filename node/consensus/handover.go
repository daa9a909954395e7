package consensus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

// yieldTimeout is long because the cluster of two stops unless the vote passes.
const yieldTimeout = 15 * time.Second

// handOver spares the cluster an election before a clean stop. Of two nodes,
// the one that stops gives up its vote as well, so that the other can go on alone.
func (r *replica) handOver() {
	r.resign()
	<-r.led
	seats := r.seats(r.member.members())
	var err error
	if others := filter(seats, func(s seat) bool { return !s.leader && s.eligible }); len(seats) == 2 && len(others) == 1 {
		err = r.yieldVote(others[0])
	} else if heir, ok := heirOf(seats); ok && heir.voter && r.raft.State() == raft.Leader {
		ctx, cancel := context.WithTimeout(r.ctx, 3*r.timeout)
		defer cancel()
		err = await(ctx, r.raft.LeadershipTransferToServer(heir.server.ID, heir.server.Address))
	}
	if err != nil {
		r.member.log.Warn("could not hand over the lead", "error", err)
	}
}

// yieldVote keeps trying for as long as the heir answers. It asks the heir itself,
// since raft takes a node that has just come back for silent.
func (r *replica) yieldVote(heir seat) (err error) {
	ctx, cancel := context.WithTimeout(r.ctx, yieldTimeout)
	defer cancel()
	for r.votes(raft.ServerID(r.id)) {
		if _, err := r.member.call(ctx, r.member.locate(heir.node.ID), call{Ask: askView}); err != nil {
			return err
		}
		if !r.votes(heir.server.ID) {
			err = r.promote(ctx, heir)
		} else {
			err = await(ctx, r.raft.DemoteVoter(raft.ServerID(r.id), 0, 0))
		}
		if err != nil && !wake.After(ctx, r.member.poll()/20) {
			return errors.Join(err, ctx.Err())
		}
	}
	return err
}

func (r *replica) votes(id raft.ServerID) bool {
	return slices.ContainsFunc(votersOf(r.servers()), func(s raft.Server) bool { return s.ID == id })
}
