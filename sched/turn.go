package sched

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// takeTurn starts a job if it can, or else preempts others for it, or else has it wait.
// It reports whether the job got its resources in one of the first two ways.
func (p *pass) takeTurn(q *queuedJob) bool {
	p.turns++
	p.effort += 16 + len(p.byName)/8 // Making the demands takes about this much.
	demands, refused := p.demandsOf(p.now, q.job)
	demands = slices.DeleteFunc(demands, func(d *demand) bool { return d.partition.rank < q.partition.rank })
	if len(demands) == 0 { // Then q.partition is among those that refuse it.
		p.fail(q, refused.reason)
		return false
	}
	p.preferVacatedNodes(q, demands)
	var limitReason job.Reason
	var withinLimits []*demand
	for _, d := range demands {
		started, reason := p.tryToStart(q, d)
		if started {
			return true
		}
		limitReason = cmp.Or(limitReason, reason)
		if reason == "" {
			d.makeMinimal() // Others wait, or are stopped, only for what it cannot do without.
			withinLimits = append(withinLimits, d)
		}
	}
	if len(withinLimits) == 0 {
		p.fail(q, limitReason)
		p.keepRoomInAccount(q, demands, limitReason)
		return false
	}
	for _, d := range withinLimits {
		if p.tryToPreempt(q, d) {
			return true
		}
	}
	reason := p.wait(q, withinLimits)
	p.setReason(q, reason)
	p.keepRoomInAccount(q, withinLimits, reason)
	if p.preemptions.stopping[q.job.ID] == 0 { // Otherwise it was not free to preempt, as jobs like it are.
		p.rememberFailure(q, reason)
	}
	p.measureUpperBound(q, withinLimits[0])
	if p.classes[q.class].hasPlannedStart && !p.backfilling {
		p.beginBackfill()
	}
	return false
}

// fail gives a job a reason that holds for the jobs like it too.
func (p *pass) fail(q *queuedJob, reason job.Reason) {
	p.setReason(q, reason)
	p.rememberFailure(q, reason)
}

// tryToStart starts a job now in one partition. If a limit of its owner is what prevents that, it gives the reason.
func (p *pass) tryToStart(q *queuedJob, d *demand) (started bool, limitReason job.Reason) {
	quota := p.quotaOf(q)
	if reason := quota.refuses(d.partition, d.limit, &q.need, d.shortest); reason != "" {
		return false, reason
	}
	w, placement := p.placeNow(d, d.shortest)
	if p.preemptions.awaitsVictims(q) && totalsOf(placement).cost > 0 {
		return false, ""
	}
	g, reason := p.grantWithinQuota(quota, d, w, placement)
	if g == nil {
		return false, reason
	}
	p.start(q, d, g)
	return true, ""
}

// placeNow places a job now for as long as it can, from shortest up to its limit.
// If it does not fit, the placement is nil.
func (t *timeline) placeNow(d *demand, shortest time.Duration) (*window, []candidate) {
	try := func(limit time.Duration) (*window, []candidate) {
		end, mayStart := t.runsUntil(d, 0, limit)
		if !mayStart {
			return nil, nil
		}
		w := t.fromNow(end)
		w.cost = d.cost
		return w, t.placeForLongest(d, w)
	}
	if w, placement := try(d.limit); placement != nil || shortest >= d.limit {
		return w, placement
	}
	// The best limit is one that ends the job just as something else is to begin.
	ends := slices.DeleteFunc(t.futureStarts(), func(at time.Duration) bool { return at < shortest || at >= d.limit })
	fitting := arith.Largest(1, len(ends), func(count int) bool {
		_, placement := try(ends[count-1])
		return placement != nil
	})
	if fitting == 0 {
		return nil, nil
	}
	return try(max(shortest, ends[fitting-1].Truncate(time.Second)))
}

// futureStarts lists, in rising order, the moments at which planned bookings and reservations begin.
func (t *timeline) futureStarts() []time.Duration {
	var moments []time.Duration
	for _, b := range t.planned {
		if len(moments) == 0 || moments[len(moments)-1] != b.start { // A wide job has many bookings in a row.
			moments = append(moments, b.start)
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

// start books a job's next element, and adds it to the plan.
func (p *pass) start(q *queuedJob, d *demand, g *grant) {
	limit := g.end
	if limit < d.limit { // A reservation or --time-min has cut it.
		limit = max(time.Second, limit.Truncate(time.Second))
	}
	start := Start{
		Job:        q.job.ID,
		Partition:  d.partition.Name,
		TimeLimit:  orZero(limit),
		Allocation: g.allocation,
		Account:    p.accountAtStart(q.job),
	}
	if g.cutBy != nil {
		start.CutBy = g.cutBy.Name
	}
	if array := q.job.Array; array.Shared() {
		start.Index = new(nthIndex(array.Waiting, q.elementsStarted))
	}
	p.bookGrant(g)
	p.countGrant(q, g)
	p.quotaOf(q).charge(d.partition, limit, &g.amount)
	p.members[q.member].account.noteHolding(&g.amount, limit)
	p.plan.Starts = append(p.plan.Starts, start)
	q.elementsStarted++
	if q.elementsStarted == q.job.Elements() {
		p.plan.Waits.setReason(q.pendingIndex, "")
		p.plan.Waits.setStart(q.pendingIndex, p.now, nil)
		p.recordPlacement(q, d, g)
	}
}

// nthIndex returns the index that has n others before it, or -1.
func nthIndex(indexes job.Indexes, n int) int {
	for index := range indexes.All() {
		if n == 0 {
			return index
		}
		n--
	}
	return -1
}

// bookGrant puts a grant on the timeline.
func (p *pass) bookGrant(g *grant) {
	freesKeptCPUs := false
	for _, b := range g.bookings {
		p.book(b)
		if n := &p.nodes[b.node]; n.cpusKeptPerGPU > 0 && n.hasSomeGPU(b.use) {
			freesKeptCPUs = true
		}
	}
	if freesKeptCPUs {
		p.forgetFailuresForCPUs()
	}
}
