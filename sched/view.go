package sched

import (
	"math/bits"
	"slices"
	"time"

	"skerry/job"
)

// view is a stretch of the timeline in which to place a job. The zero view is the cluster with no jobs.
type view struct {
	from, to time.Duration
	// base is what the running jobs leave at the start, and gone tells which no longer count.
	// If base is nil, neither running jobs nor holds count.
	base []room
	gone func(*booking) bool

	anyState       bool // Count nodes and GPUs that are out of service.
	noReservations bool
	cost           func(node int) int // Lower is better, before any other preference.
}

// starting is the view of a job that starts now.
func (t *timeline) starting(limit time.Duration) *view { return &view{to: limit, base: t.free} }

// without is the nodes' rooms once some running bookings have gone.
func (t *timeline) without(gone func(*booking) bool) []room {
	base := slices.Clone(t.free)
	for i := range t.running {
		if b := &t.running[i]; gone(b) {
			base[b.node] = base[b.node].plus(b.use)
		}
	}
	t.effort += len(t.running) / 4
	return base
}

// binds reports whether a hold stands in a job's way during a view.
// A preemptible job may use what is claimed, since it will make way.
func (h *booking) binds(d *demand, v *view) bool {
	return h.start < v.to && v.from < h.end && (!h.claim || h.preemptible || !d.partition.Preemptible)
}

// reserved finds a reservation of others that a job would run into on a node.
func (t *timeline) reserved(d *demand, n *node, v *view) *job.Reservation {
	for _, r := range n.reservations {
		if r != d.reservation && !v.noReservations && v.to > 0 && r.Start.Sub(t.now) < v.to && v.from < endOf(r, t.now) {
			return r
		}
	}
	return nil
}

// left is what a node has at the start of a view.
func (t *timeline) left(d *demand, index int, v *view) room {
	r := v.base[index]
	for _, h := range t.lanes[index].holds {
		if h.start <= v.from && h.binds(d, v) {
			r = r.minus(h.use)
		}
	}
	return r
}

// throughout is what a node has for the whole of a view, and the slack that its holds leave.
func (t *timeline) throughout(d *demand, index int, v *view) (r room, slack int) {
	r = t.left(d, index, v)
	slack = many
	for _, h := range t.lanes[index].holds {
		if h.start > v.from && h.binds(d, v) {
			r = r.and(h.spare)
			if h.keeps {
				slack = min(slack, max(0, t.nodes[index].slack(h.spare)))
			}
		}
	}
	return r, slack
}

// offer is what a node can give a job throughout a view. wantIDs asks for the taken CPUs in any case.
func (t *timeline) offer(d *demand, index int, v *view, wantIDs bool) (o offer) {
	n := &t.nodes[index]
	if n.Unavailable != "" && !v.anyState || len(n.reservations) > 0 && t.reserved(d, n, v) != nil {
		return offer{}
	}
	o = offer{room: n.all, slack: many}
	if v.base != nil {
		l := &t.lanes[index]
		o.room, o.slack = t.throughout(d, index, v)
		if o.cpus <= 0 || d.Exclusive == job.ExclusiveNode && (o.cpus < n.all.cpus || o.memory < n.all.memory) {
			return offer{}
		}
		_, byID := d.coreRule(n)
		if (wantIDs || byID || l.pinned || l.guarded || d.Exclusive == job.ExclusiveUser) && !t.inspect(d, index, v, &o) {
			return offer{}
		}
	}
	if !v.anyState {
		o.gpus &= n.working
	}
	if d.keeps {
		o.slack = min(o.slack, n.slack(o.room))
	}
	return o
}

// inspect goes through a node's bookings one by one. It notes the CPUs that they
// name, and reports false if --exclusive=user keeps the job off the node.
func (t *timeline) inspect(d *demand, index int, v *view, o *offer) bool {
	o.taken = make([]bool, t.nodes[index].all.cpus)
	t.effort += len(o.taken) / 4
	free := len(o.taken)
	allowed := true
	note := func(b *booking) {
		for _, id := range b.cpus {
			free -= flag(!o.taken[id])
			o.taken[id] = true
		}
		if b.job.User.UID != d.job.User.UID && (d.Exclusive == job.ExclusiveUser || b.job.Request.Shape.Exclusive == job.ExclusiveUser) {
			allowed = false
		}
	}
	for b := range t.runningOn(index) {
		if v.gone == nil || !v.gone(b) {
			note(b)
		}
	}
	for _, h := range t.lanes[index].holds {
		if h.binds(d, v) {
			note(h)
		}
	}
	o.cpus = min(o.cpus, free)
	return allowed
}

// spot is what a node can hold of a job in a view. Its units are 0 if nothing.
func (t *timeline) spot(d *demand, index int, v *view) spot {
	t.effort++
	if v.base != nil && v.base[index].cpus <= 0 {
		return spot{}
	}
	o := t.offer(d, index, v, false)
	units, pooled := t.capacity(d, index, &o)
	if units == 0 {
		return spot{}
	}
	n := &t.nodes[index]
	s := spot{
		node: index, units: units, pooled: pooled, island: n.island, leaf: n.leaf, required: d.required != nil && d.requires(index),
		cpus: o.cpus, gpus: bits.OnesCount64(o.gpus), idle: o.cpus == n.all.cpus,
	}
	if v.cost != nil {
		s.cost = v.cost(index)
	}
	return s
}

// candidates lists the nodes that can hold part of a job. The list lasts until the next call.
func (t *timeline) candidates(d *demand, v *view) []spot {
	t.scratch = t.scratch[:0]
	for _, index := range d.eligible {
		if s := t.spot(d, index, v); s.units > 0 {
			t.scratch = append(t.scratch, s)
		}
	}
	return t.scratch
}
