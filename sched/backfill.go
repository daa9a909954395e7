package sched

import (
	"cmp"
	"slices"
	"time"
)

// patience is how many likely moments earliest tries one by one before it takes strides.
const patience = 64

// window is the stretch in which a job would run if it started at a moment: its reservation may cut it short.
func (t *timeline) window(d *demand, from, limit time.Duration) (to time.Duration, open bool) {
	to = after(from, limit)
	if r := d.reservation; r != nil {
		return min(to, endOf(r, t.now)), r.Start.Sub(t.now) <= from && from < endOf(r, t.now)
	}
	return to, true
}

// goneBy tells which running jobs are out of a job's way at a later moment.
func goneBy(d *demand, at *time.Duration) func(*booking) bool {
	return func(b *booking) bool { return b.end <= *at || b.preemptible && !d.partition.Preemptible }
}

// release is a moment at which a node may gain room, or every node if node is negative.
type release struct {
	at   time.Duration
	node int
	use  room
}

// releases lists, in order, the moments after a view's start at which a job's chances improve.
func (t *timeline) releases(d *demand, v *view) []release {
	if len(t.byEnd) < len(t.running) {
		for i := len(t.byEnd); i < len(t.running); i++ {
			t.byEnd = append(t.byEnd, i)
		}
		slices.SortFunc(t.byEnd, func(a, b int) int { return cmp.Compare(t.running[a].end, t.running[b].end) })
	}
	list := append(make([]release, 0, 1+len(t.running)+len(t.holds)), release{at: v.from, node: -1})
	for _, i := range t.byEnd {
		if b := &t.running[i]; b.end < never && !v.gone(b) {
			list = append(list, release{b.end, b.node, b.use})
		}
	}
	sorted := len(list)
	add := func(at time.Duration, node int) {
		if at > v.from && at < never {
			list = append(list, release{at: at, node: node})
		}
	}
	for _, h := range t.holds {
		add(h.end, h.node)
	}
	for i := range t.reservations {
		add(endOf(&t.reservations[i], t.now), -1)
	}
	if d.reservation != nil {
		add(d.reservation.Start.Sub(t.now), -1)
	}
	if len(list) > sorted {
		slices.SortFunc(list, func(a, b release) int { return cmp.Compare(a.at, b.at) })
	}
	t.effort += len(list)
	return list
}

// earliest finds the first moment, from notBefore on, at which the job is sure to
// fit. It returns nil if that hangs on jobs without time limits, or never comes.
func (t *timeline) earliest(d *demand, notBefore time.Duration, wantIDs bool) *grant {
	// Holding the nodes that are busiest now leaves the most for backfill.
	v := &view{from: max(soon, notBefore), cost: func(n int) int { return t.free[n].cpus }}
	v.gone = goneBy(d, &v.from)
	v.base = t.without(v.gone)
	t.place(d, &view{}) // Settles whether it keeps CPUs for GPUs, before any capacity is remembered.

	// Only when the nodes' capacities add up is a placement worth trying.
	eligible := t.eligibleMarks(d)
	holds := make([]spot, len(t.nodes))
	groups := make([]tally, len(t.islands))
	remeasure := func(n int) {
		group := &groups[t.nodes[n].island*flag(!d.SpanIslands)]
		was := holds[n]
		is := t.spot(d, n, v)
		holds[n] = is
		group.nodes += flag(is.units > 0) - flag(was.units > 0)
		group.units += is.units - was.units
		group.pooled += is.pooled - was.pooled
		group.required += flag(is.required) - flag(was.required)
	}
	list := t.releases(d, v)
	for i, tries, skipTo := 0, 0, 0; i < len(list); {
		first := i
		for v.from = list[i].at; i < len(list) && list[i].at == v.from; i++ {
			if n := list[i].node; n >= 0 {
				v.base[n] = v.base[n].plus(list[i].use)
			}
		}
		var open bool
		v.to, open = t.window(d, v.from, d.limit)
		for _, r := range list[first:i] {
			if r.node < 0 {
				for _, n := range d.eligible {
					remeasure(n)
				}
			} else if eligible[r.node] {
				remeasure(r.node)
			}
		}
		if !open || i < min(skipTo, len(list)) || !slices.ContainsFunc(groups, d.covers) {
			continue
		}
		if g := t.grant(d, v, t.place(d, v), wantIDs); g != nil {
			return g
		}
		tries++
		if tries > patience {
			skipTo = i + len(list)/patience
		}
	}
	return nil
}

// obstacles lists, in rising order, the moments at which holds and reservations begin.
func (t *timeline) obstacles() []time.Duration {
	var moments []time.Duration
	for _, h := range t.holds {
		if len(moments) == 0 || moments[len(moments)-1] != h.start {
			moments = append(moments, h.start)
		}
	}
	for i := range t.reservations {
		if start := t.reservations[i].Start.Sub(t.now); start > 0 {
			moments = append(moments, start)
		}
	}
	slices.Sort(moments)
	return slices.Compact(moments)
}

// longestNow places a job now for as long as it can, from shortest up to its limit.
func (t *timeline) longestNow(d *demand, shortest time.Duration) (*view, []spot) {
	try := func(limit time.Duration) (*view, []spot) {
		to, open := t.window(d, 0, limit)
		if !open {
			return nil, nil
		}
		v := t.starting(to)
		return v, t.place(d, v)
	}
	if v, spots := try(d.limit); spots != nil || shortest >= d.limit {
		return v, spots
	}
	moments := slices.DeleteFunc(t.obstacles(), func(m time.Duration) bool { return m < shortest || m >= d.limit })
	fitting := largest(1, len(moments), func(n int) bool {
		_, spots := try(moments[n-1])
		return spots != nil
	})
	if fitting == 0 {
		return nil, nil
	}
	return try(max(shortest, moments[fitting-1].Truncate(time.Second)))
}
