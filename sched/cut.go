package sched

// A job without a time limit would run into any reservation on its nodes, however far off. So that it need not wait for
// that to pass, it takes a limit that ends it as the reservation begins. It still prefers nodes that have none.

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// shortestCut is the least time for which such a job starts. If a reservation is nearer, the job waits.
const shortestCut = time.Hour

// cutAfterFor is the demand.cutAfter of a job that accepts no less than some time.
func (c *Cluster) cutAfterFor(shortest time.Duration) time.Duration {
	if shortest == never && len(c.reservations) > 0 {
		return shortestCut
	}
	return 0
}

// reservationOn finds the first reservation of others that overlaps a window on a node, or returns nil.
// It also reports whether that only cuts the job short, rather than keep it off the node.
func (t *timeline) reservationOn(d *demand, n *node, w *window) (r *job.Reservation, cuts bool) {
	if w.ignoreReservations || w.to <= 0 {
		return nil, false
	}
	r = n.reservations.firstDuring(t.now, w, d.reservation)
	return r, r != nil && d.cutAfter > 0 && r.Start.Sub(t.now)-w.from >= d.cutAfter
}

// reservationInWay finds the reservation that keeps a job off a node during a window, or returns nil.
func (t *timeline) reservationInWay(d *demand, n *node, w *window) *job.Reservation {
	if r, cuts := t.reservationOn(d, n, w); !cuts {
		return r
	}
	return nil
}

// until returns a copy of a window that ends as a reservation begins.
func (w *window) until(r *job.Reservation, now time.Time) *window {
	cut := *w
	cut.to = r.Start.Sub(now)
	return &cut
}

// firstCut finds the first reservation that would cut a job short on any of its nodes, or returns nil.
func (t *timeline) firstCut(d *demand, w *window, placement []candidate) (first *job.Reservation) {
	if d.cutAfter == 0 {
		return nil
	}
	for _, at := range placement {
		if r, cuts := t.reservationOn(d, &t.nodes[at.node], w); cuts && (first == nil || r.Start.Before(first.Start)) {
			first = r
		}
	}
	return first
}

// placeForLongest is place, on the nodes where reservations leave the job the most time.
func (t *timeline) placeForLongest(d *demand, w *window) []candidate {
	placement := t.place(d, w)
	cut := t.firstCut(d, w, placement)
	if cut == nil {
		return placement
	}
	var longer []time.Duration
	for i := range t.reservations {
		if r := &t.reservations[i]; r.Start.After(cut.Start) {
			longer = append(longer, r.Start.Sub(t.now)-w.from)
		}
	}
	longer = append(slices.Compact(longer), never)
	choosier := *d
	fitting := arith.Largest(1, len(longer), func(count int) bool {
		choosier.cutAfter = longer[count-1]
		return t.fits(&choosier, w)
	})
	choosier.cutAfter = d.cutAfter
	if fitting > 0 {
		choosier.cutAfter = longer[fitting-1]
	}
	return t.place(&choosier, w)
}

// cutText warns of the reservation that may cut a job short. If there is none, the text is empty.
func (t *timeline) cutText(d *demand) string {
	if d.cutAfter == 0 || d.reservation != nil {
		return ""
	}
	var first *job.Reservation
	for _, node := range d.eligible {
		r := t.nodes[node].reservations.firstStartingAfter(t.now.Add(d.cutAfter))
		if r != nil && (first == nil || r.Start.Before(first.Start)) {
			first = r
		}
	}
	if first == nil || first.Start.Sub(t.now) >= d.limit {
		return ""
	}
	return fmt.Sprintf("the job has no time limit, so on the nodes of reservation %s it gets one that ends it as "+
		"that begins, next at %s; choose its limit with --time", first.Name, momentText(first.Start))
}
