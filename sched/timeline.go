package sched

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"skerry/job"
)

// Moments on the timeline count from now.
const (
	never time.Duration = math.MaxInt64
	soon  time.Duration = 1 // When the jobs that are on their way out have gone.
	// stuck is how long past its end a job may linger before its room is no longer counted on.
	stuck = 5 * time.Minute
)

// orNever reads a time limit, in which zero and job.Unlimited mean none.
func orNever(limit time.Duration) time.Duration {
	if limit <= 0 {
		return never
	}
	return limit
}

// orZero writes a time limit as job.Job keeps it.
func orZero(limit time.Duration) time.Duration {
	if limit == never {
		return 0
	}
	return limit
}

func after(start, length time.Duration) time.Duration { return start + min(length, never-start) }

func endOf(r *job.Reservation, now time.Time) time.Duration {
	if r.End.IsZero() {
		return never
	}
	return r.End.Sub(now)
}

// booking is a job's part of one node for a time: from now if it runs, or later if it is a hold.
type booking struct {
	job         *job.Job
	node        int
	start, end  time.Duration
	use         room
	cpus        []int // A hold names CPUs only if the job needs those very ones.
	preemptible bool
	next        int // One more than the index of the node's next running booking.

	// Of holds only.
	spare room // What the node has left at the start, with this and every other booking made.
	keeps bool // The job will start only if CPUs are left for idle GPUs.
	claim bool // The true start is unknown.
}

// lane is one node's bookings.
type lane struct {
	first   int // One more than the index of its first running booking.
	holds   []*booking
	pinned  bool // Some hold names CPUs.
	guarded bool // Some job says --exclusive=user.
}

// timeline is every node's bookings, from now on.
type timeline struct {
	*Cluster
	now     time.Time
	free    []room // Now.
	lanes   []lane
	running []booking
	holds   []*booking
	byEnd   []int // Indexes into running; sorted when needed.
	effort  int   // Roughly, how many nodes have been looked at.
	scratch []spot
}

// bookRunning begins the timeline.
func (t *timeline) bookRunning(running []*job.Job) {
	c := t.Cluster
	t.free, t.lanes, t.running = make([]room, len(c.nodes)), make([]lane, len(c.nodes)), slices.Grow(t.running, len(running))
	for i := range c.nodes {
		t.free[i] = c.nodes[i].all
	}
	for _, j := range running {
		p, end := c.partition(j.Partition), expectedEnd(t.now, j)
		for i := range j.Allocation {
			s := &j.Allocation[i]
			index, known := c.byName[s.Node]
			if s.Released || !known {
				continue
			}
			all := c.nodes[index].all
			exist, _ := slices.BinarySearch(s.CPUs, all.cpus)
			use := room{exist, s.Memory, gpuBits(s.GPUs) & all.gpus}
			if j.Request.Shape.Exclusive == job.ExclusiveNode { // Even if the node has grown.
				use.cpus = all.cpus
			}
			t.book(booking{
				job: j, node: index, end: end, use: use, cpus: s.CPUs[:exist],
				preemptible: p != nil && p.Preemptible && (j.State == job.Running || j.State == job.Suspended),
			})
		}
	}
}

// expectedEnd is when a job's room can be counted on. It is never a guess.
func expectedEnd(now time.Time, j *job.Job) time.Duration {
	var end time.Duration
	switch {
	case j.State == job.Running && j.TimeLimit > 0:
		end = j.Started.Sub(now) + j.SuspendedFor + j.TimeLimit
	case j.State != job.Completing:
		return never
	case !j.Ended.IsZero():
		end = j.Ended.Sub(now)
	}
	if end < -stuck {
		return never
	}
	return max(soon, end)
}

// book adds a running job or a hold.
func (t *timeline) book(b booking) {
	l := &t.lanes[b.node]
	for _, h := range l.holds {
		if b.start <= h.start && h.start < b.end {
			h.spare = h.spare.minus(b.use)
		}
	}
	l.guarded = l.guarded || b.job.Request.Shape.Exclusive == job.ExclusiveUser
	if b.start > 0 {
		hold := new(b)
		l.holds, t.holds, l.pinned = append(l.holds, hold), append(t.holds, hold), l.pinned || b.cpus != nil
		return
	}
	b.next = l.first
	t.running = append(t.running, b)
	l.first = len(t.running)
	t.free[b.node] = t.free[b.node].minus(b.use)
}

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
	r, slack = t.left(d, index, v), many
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
	free, allowed := len(o.taken), true
	note := func(b *booking) {
		for _, id := range b.cpus {
			free -= flag(!o.taken[id])
			o.taken[id] = true
		}
		if b.job.User.UID != d.job.User.UID && (d.Exclusive == job.ExclusiveUser || b.job.Request.Shape.Exclusive == job.ExclusiveUser) {
			allowed = false
		}
	}
	for at := t.lanes[index].first; at > 0; at = t.running[at-1].next {
		if b := &t.running[at-1]; v.gone == nil || !v.gone(b) {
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
		g.amount = sum(g.amount, job.Amount{Nodes: 1, Tasks: share.Tasks, CPUs: use.cpus, GPUs: bits.OnesCount64(use.gpus), Memory: use.memory})
	}
	return g
}

func (t *timeline) bookAll(g *grant) {
	for _, b := range g.bookings {
		t.book(b)
	}
}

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
