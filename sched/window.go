package sched

import (
	"time"
)

// window is a stretch of the timeline in which to place a job, with what is assumed about it.
// The zero window is the cluster with no jobs and no reservations.
type window struct {
	from, to time.Duration

	// free is what the running jobs leave at the start. If it is nil, no booking counts, running or planned.
	free *nodeVectors
	// gone tells which running bookings free has already given back. If it is nil, there are none.
	gone func(*booking) bool

	assumeInService    bool // Nodes and GPUs that are out of service count too.
	ignoreHeldMemory   bool // It goes without saying under assumeInService.
	ignoreReservations bool
	// cost, if it is set, makes some nodes better than others before any other preference. Lower is better.
	cost func(node int) int
}

// emptyCluster is the window that tells whether a job could run if no other did.
func emptyCluster() *window { return &window{} }

// emptyClusterWindow is the window that tells whether a job could ever run: it also counts what is out of service.
func emptyClusterWindow() *window { return &window{assumeInService: true} }

// fromNow is the window of a job that starts now.
func (t *timeline) fromNow(to time.Duration) *window { return &window{to: to, free: t.free} }

// assumeGone makes a window leave out some running bookings.
func (t *timeline) assumeGone(w *window, gone func(*booking) bool) {
	w.gone = gone
	w.free = t.free.clone()
	for i := range t.running {
		if b := &t.running[i]; gone(b) {
			w.free.of(b.node).add(b.use)
		}
	}
	t.effort += len(t.running) / 4
}

// runsUntil is when a job would end if it started at some moment, since its reservation may cut it short.
// It also reports whether the reservation lets it start then.
func (t *timeline) runsUntil(d *demand, start, limit time.Duration) (end time.Duration, mayStart bool) {
	end = after(start, limit)
	r := d.reservation
	if r == nil {
		return end, true
	}
	opens := r.Start.Sub(t.now)
	closes := timeUntilEnd(r, t.now)
	return min(end, closes), opens <= start && start < closes
}

// obstructs reports whether a planned booking stands in a job's way during a window.
func (b *booking) obstructs(d *demand, w *window) bool {
	overlaps := b.start < w.to && w.from < b.end
	// A preemptible job may use what is claimed for an ordinary one, since it will make way.
	willMakeWay := b.isClaim && !b.preemptible && d.partition.Preemptible
	return overlaps && !willMakeWay
}

// freeAtStart writes into a vector what a node has at the start of a window.
func (t *timeline) freeAtStart(d *demand, node int, w *window, into vector) {
	copy(into, w.free.of(node))
	for _, planned := range t.bookings[node].planned {
		if planned.start <= w.from && planned.obstructs(d, w) {
			into.subtract(planned.use)
		}
	}
}

// freeThroughout is what a node has for the whole of a window. What is free shrinks only where a planned booking
// starts, so those are the only moments to look at. The vector lasts until the next call of this or of offerOf.
//
// maxCPUs is how many CPUs may go without breaking into those that planned jobs must leave for idle GPUs.
func (t *timeline) freeThroughout(d *demand, node int, w *window) (free vector, maxCPUs int) {
	n := &t.nodes[node]
	free = t.bufferFor(n)
	t.freeAtStart(d, node, w, free)
	maxCPUs = many
	for _, planned := range t.bookings[node].planned {
		if planned.start <= w.from || !planned.obstructs(d, w) {
			continue
		}
		free.lowerTo(planned.spare)
		if planned.keepsCPUsForGPUs {
			maxCPUs = min(maxCPUs, max(0, n.unkeptCPUs(planned.spare)))
		}
	}
	return free, maxCPUs
}

// bufferFor returns the timeline's one scratch vector, at a node's size and with whatever it held before.
func (t *timeline) bufferFor(n *node) vector {
	if len(t.offerBuffer) < len(n.pools) {
		t.offerBuffer = make(vector, len(n.pools))
	}
	return t.offerBuffer[:len(n.pools)]
}

// clusterPoolsSuffice reports whether the cluster's own pools have what a job needs throughout a window.
func (t *timeline) clusterPoolsSuffice(d *demand, w *window) bool {
	if d.clusterUse == nil || w.free == nil { // No demand is made for more than the pools' sizes.
		return true
	}
	free, _ := t.freeThroughout(d, t.clusterNode, w)
	return d.clusterUse.fitsIn(free)
}
