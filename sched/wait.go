package sched

import (
	"time"

	"skerry/job"
)

// open reports whether a job would get a reserved start if it had to wait.
func (p *pass) open(e *entry) bool { return !p.lines[e.line].closed && p.held < maxHolds }

// wait finds why a job does not fit, and keeps room for it if it is first in its line.
func (p *pass) wait(e *entry, demands []*demand) job.Reason {
	open := p.open(e)
	if !open && !p.careful() {
		return Priority
	}
	var reason job.Reason
	var viable []*demand
	for _, d := range demands {
		why := p.diagnose(d, p.users[e.user].quota)
		if reason == "" || why == Resources {
			reason = why
		}
		if why == Resources || why == Maintenance || why == NodesReserved {
			viable = append(viable, d)
		}
	}
	switch {
	case reason == Resources && !open:
		return Priority
	case len(viable) == 0 || !open || reason != Resources && p.held >= maxHolds/2:
		return reason
	}
	q := p.users[e.user].quota
	if d, g := p.soonest(viable, 0); g != nil {
		// Whole nodes or default memory can come to more there than the least that it needs.
		if limited := q.refuses(d.partition, g.amount, 0); limited != "" {
			return limited
		}
		p.hold(e, d, g, reason)
	} else if d := viable[0]; reason == Resources && p.claim(d, p.waited(e) >= overdue) {
		q.hold(d.partition, e.need, horizon)
	}
	// A job that waits out a reservation leaves its line open for one that fits before.
	p.held++
	p.lines[e.line].closed = reason == Resources
	return reason
}

// soonest is the earliest sure start in any of a job's partitions.
func (p *pass) soonest(demands []*demand, notBefore time.Duration) (best *demand, first *grant) {
	for _, d := range demands {
		if g := p.earliest(d, notBefore, p.detailed()); g != nil && (first == nil || g.bookings[0].start < first.bookings[0].start) {
			best = d
			first = g
		}
	}
	return best, first
}

// diagnose is the most lasting thing that keeps a job from starting.
func (p *pass) diagnose(d *demand, q *quota) job.Reason {
	empty := &view{}
	spots := p.place(d, empty)
	switch {
	case spots == nil && p.place(d, &view{anyState: true}) == nil:
		return BadConstraints
	case spots == nil:
		return NodesDown
	}
	if q != nil {
		if _, reason := p.within(q, d, empty, spots); reason != "" {
			return reason
		}
	}
	switch r := p.obstructing(d); {
	case r == nil:
		return Resources
	case r.Maintenance:
		return Maintenance
	}
	return NodesReserved
}

// obstructing finds the first reservation that keeps a job from starting now, or even once the nodes are empty.
func (t *timeline) obstructing(d *demand) (first *job.Reservation) {
	if len(t.reservations) == 0 {
		return nil
	}
	to, _ := t.window(d, 0, d.shortest)
	v := &view{to: to}
	spots := t.place(d, &view{to: to, base: t.free, noReservations: true})
	if spots == nil && t.place(d, v) == nil {
		spots = t.place(d, &view{})
	}
	for _, at := range spots {
		if r := t.reserved(d, &t.nodes[at.node], v); r != nil && (first == nil || r.Start.Before(first.Start)) {
			first = r
		}
	}
	return first
}
