package sched

import (
	"time"

	"skerry/job"
)

// grant is a placement spelled out: what the job would get, and the bookings that would keep it.
type grant struct {
	start, end time.Duration
	// cutBy is the reservation that makes the end earlier than that of the window, or nil.
	cutBy      *job.Reservation
	allocation job.Allocation
	bookings   []booking
	// amount is what counts towards the owner's limits. It counts the CPUs even where the allocation lacks their ids.
	amount job.Amount
}

// grantOf spells out a result of place. It returns nil if that is nil or cannot be done. It books nothing.
func (t *timeline) grantOf(d *demand, w *window, placement []candidate, wantCPUIDs bool) *grant {
	if placement == nil {
		return nil
	}
	cutBy := t.firstCut(d, w, placement)
	if cutBy != nil {
		w = w.until(cutBy, t.now)
	}
	g := &grant{
		start:      w.from,
		end:        w.to,
		cutBy:      cutBy,
		allocation: make(job.Allocation, 0, len(placement)),
		bookings:   make([]booking, 0, len(placement)),
	}
	for _, at := range placement {
		o, ok := t.offerOf(d, at.node, w, wantCPUIDs)
		if !ok {
			return nil
		}
		// A planned start takes the GPUs that are busy now, and leaves the idle ones for backfill.
		preferred := func(gpu int) bool { return w.from > 0 && !t.nodes[at.node].isWholeIn(t.free.of(at.node), gpu) }
		alloc, use, ok := t.allocOf(d, at, o, preferred, wantCPUIDs)
		if !ok {
			return nil
		}
		b := t.bookingOf(d, at.node, w, use)
		if w.from == 0 || d.coreRuleOn(&t.nodes[at.node]).needsCPUIDs() {
			b.cpuIDs = alloc.CPUs
		}
		amount := alloc.Amount()
		amount.CPUs = use.cpus()
		g.allocation = append(g.allocation, alloc)
		g.bookings = append(g.bookings, b)
		g.amount = g.amount.Plus(amount)
	}
	if d.clusterUse != nil {
		first := &g.allocation[0]
		first.Pools = append(first.Pools, t.nodes[t.clusterNode].poolAllocs(d.clusterUse)...)
		g.bookings = append(g.bookings, t.bookingOf(d, t.clusterNode, w, d.clusterUse))
		g.amount.Others = g.amount.Others.Plus(g.allocation.OfCluster()...)
	}
	g.amount = t.withGPUTypes(g.amount, g.allocation)
	return g
}

// placeAndGrant is place and then grantOf.
func (t *timeline) placeAndGrant(d *demand, w *window, wantCPUIDs bool) *grant {
	return t.grantOf(d, w, t.place(d, w), wantCPUIDs)
}

// bookingOf makes the booking of a vector on a node for a window, without any CPU ids.
func (t *timeline) bookingOf(d *demand, node int, w *window, use vector) booking {
	b := booking{
		job:   d.job,
		node:  node,
		start: w.from,
		end:   w.to,
		use:   use,
	}
	if w.from > 0 {
		b.preemptible = d.partition.Preemptible
		b.keepsCPUsForGPUs = d.keepsCPUsForGPUs
		b.spare = t.newVector(&t.nodes[node])
		t.freeAtStart(d, node, w, b.spare)
		b.spare.subtract(use)
	}
	return b
}
