package sched

import (
	"slices"
	"time"

	"skerry/job"
)

// claimStart is the moment from which a claim is booked, so it is also the longest job that may run in what is claimed.
// It bounds how long the claiming job can be kept waiting once the jobs without time limits have ended.
const claimStart = 24 * time.Hour

// claim keeps resources for a job whose start depends on jobs without time limits, and reports whether it could.
//
// Nobody knows which of those will end first, so every node that could help keeps what the job would need of it.
// The rest of each node stays in use. Only the island that is closest to ready is claimed, unless the job is overdue.
func (t *timeline) claim(d *demand, isOverdue bool) bool {
	claimed := &window{from: claimStart, to: never}
	t.assumeGone(claimed, goneByStartOf(d, claimed))
	empty := emptyCluster()
	empty.to, _ = t.runsUntil(d, 0, d.limit)

	nodes := t.placeOnceRequiredNodesClear(d, claimed.gone, empty.to)
	if nodes == nil {
		nodes = t.nodesToClaim(d, claimed, empty, isOverdue || d.maxNodes == 1)
	}
	if nodes == nil {
		return false
	}
	for _, at := range nodes {
		t.claimNode(d, at, claimed, empty)
	}
	if d.clusterUse != nil {
		t.bookClaim(d, t.clusterNode, claimed, d.clusterUse, nil)
	}
	return true
}

// placeOnceRequiredNodesClear places a job as if the nodes that it names were empty, and some other bookings gone.
// It returns nil unless the job waits only for those.
func (t *timeline) placeOnceRequiredNodesClear(d *demand, gone func(*booking) bool, until time.Duration) []candidate {
	if len(d.required) == 0 {
		return nil
	}
	cleared := &window{to: until}
	t.assumeGone(cleared, func(b *booking) bool { return gone(b) || d.requires(b.node) })
	return t.place(d, cleared)
}

// nodesToClaim lists every node that could hold a part of the job: in each island that could hold all of it,
// or only in the one of those that will have the most for it.
func (t *timeline) nodesToClaim(d *demand, claimed, empty *window, everyIsland bool) (nodes []candidate) {
	candidates := slices.Clone(t.candidates(d, empty))
	if d.SpanIslands {
		return candidates
	}
	mostReady := -1
	for island := range byIsland(candidates) {
		if t.chooseAlike(d, slices.Clone(island)) == nil {
			continue
		}
		ready := 0
		for _, c := range island {
			ready += t.candidateOn(d, c.node, claimed).units
		}
		if everyIsland {
			nodes = append(nodes, island...)
		} else if ready > mostReady {
			nodes = island
			mostReady = ready
		}
	}
	return nodes
}

// claimNode claims what the job would get of a node if that were empty. It prefers the GPUs that will be free anyway.
func (t *timeline) claimNode(d *demand, at candidate, claimed, empty *window) {
	n := &t.nodes[at.node]
	free := t.newVector(n)
	t.freeAtStart(d, at.node, claimed, free)
	o, ok := t.offerOf(d, at.node, empty, false)
	if !ok {
		return
	}
	d.dropUnavailableGPUs(n, free)
	willHaveRoom := func(gpu int) bool { return d.canTakeGPU(n, gpu, free) }
	alloc, use, ok := t.allocOf(d, at, o, willHaveRoom, false)
	if !ok {
		return
	}
	if slices.ContainsFunc(alloc.GPUs, func(gpu int) bool { return !willHaveRoom(gpu) }) {
		// Any card may be the first to have room. Shares would keep one that is not claimed in use for ever.
		for gpu := range n.gpus {
			if pool := job.FirstGPUPool + gpu; d.canTakeGPU(n, gpu, o.free) {
				use[pool] = max(use[pool], d.takenOfGPU(n, gpu))
			}
		}
	}
	t.bookClaim(d, at.node, claimed, use, alloc.CPUs)
}

func (t *timeline) bookClaim(d *demand, node int, claimed *window, use vector, cpuIDs []int) {
	b := t.bookingOf(d, node, claimed, use)
	b.cpuIDs = cpuIDs
	b.isClaim = true
	t.book(b)
}
