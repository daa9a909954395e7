package sched

import (
	"math/bits"

	"skerry/job"
)

// grant is a placement spelled out.
type grant struct {
	shares   job.Allocation
	bookings []booking
	amount   job.Amount
}

// grant spells a placement out, or returns nil if it cannot be done. It books nothing.
func (t *timeline) grant(d *demand, v *view, spots []spot, wantIDs bool) *grant {
	if spots == nil {
		return nil
	}
	g := &grant{shares: make(job.Allocation, 0, len(spots)), bookings: make([]booking, 0, len(spots))}
	for _, at := range spots {
		var busy uint64 // A hold takes the GPUs that are busy now, and leaves the idle ones for backfill.
		if v.from > 0 {
			busy = ^t.free[at.node].gpus
		}
		share, use, ok := t.shareOf(d, at, t.offer(d, at.node, v, wantIDs), busy, wantIDs)
		if !ok {
			return nil
		}
		b := booking{job: d.job, node: at.node, start: v.from, end: v.to, use: use, cpus: share.CPUs}
		if v.from > 0 {
			b.preemptible, b.keeps, b.spare = d.partition.Preemptible, d.keeps, t.left(d, at.node, v).minus(use)
			if _, byID := d.coreRule(&t.nodes[at.node]); !byID {
				b.cpus = nil
			}
		}
		g.shares, g.bookings = append(g.shares, share), append(g.bookings, b)
		g.amount = g.amount.Plus(job.Amount{Nodes: 1, Tasks: share.Tasks, CPUs: use.cpus, GPUs: bits.OnesCount64(use.gpus), Memory: use.memory})
	}
	return g
}

func (t *timeline) bookAll(g *grant) {
	for _, b := range g.bookings {
		t.book(b)
	}
}
