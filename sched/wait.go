package sched

// This file deals with a job that cannot start now: it finds the reason, and plans a start if the job is due one.

import (
	"slices"
	"time"

	"skerry/job"
)

// backfillClass is the waiting jobs that compete for the same nodes and kinds of resources. The first of each class
// that has to wait gets a planned start, so a job for a GPU is not passed over while a wide job waits for CPUs.
type backfillClass struct {
	hasPlannedStart bool
	// upperBounds is what the prefilter knows of the class.
	upperBounds []upperBound
}

// isDuePlannedStart reports whether a job would get a planned start if it had to wait.
func (p *pass) isDuePlannedStart(q *queuedJob) bool {
	if q.hasMoved && p.plan.Waits.hasPlannedStart(q.pendingIndex) {
		return false
	}
	return !p.classes[q.class].hasPlannedStart && p.plannedStarts < maxPlannedStarts
}

// exactReasonTurns is how many jobs get an exact reason, instead of Priority, when nodes are down or reserved.
const exactReasonTurns = 100

func (p *pass) givesExactReasons() bool {
	return (p.degraded || len(p.reservations) > 0) && p.turns < exactReasonTurns
}

// wait returns why a job cannot start with any of its demands, and plans its start if it is due one.
func (p *pass) wait(q *queuedJob, demands []*demand) job.Reason {
	isDue := p.isDuePlannedStart(q)
	if !isDue && !p.givesExactReasons() {
		return Priority
	}
	var reason job.Reason
	var viable []*demand
	for _, d := range demands {
		p.noteHeldMemoryInWay(d)
		why := p.diagnose(d, p.quotaOf(q))
		if reason == "" || why == Resources {
			reason = why
		}
		if why == Resources || why == Maintenance || why == NodesReserved {
			viable = append(viable, d)
		}
	}
	switch {
	case !isDue && reason == Resources:
		return Priority
	case !isDue || len(viable) == 0:
		return reason
	case reason != Resources && p.plannedStarts >= maxPlannedStarts/2:
		return reason // Jobs that wait out reservations must leave some planned starts for the others.
	}
	return p.planOrClaim(q, viable, reason)
}

// noteLicenceWaits gives the reason Licenses to each job that waits its turn while too few of its licences are free.
// It comes after the turns, which treat such a job like any other.
func (p *pass) noteLicenceWaits() {
	if len(p.policy.Resources) == 0 {
		return
	}
	pools := p.nodes[p.clusterNode].pools
	free := p.free.of(p.clusterNode)
	isShort := func(q job.Quantity) bool {
		pool := job.FindPool(pools, q.Resource)
		return q.Resource.OfCluster() && pool >= 0 && q.Amount > free[pool]
	}
	for i, j := range p.snapshot.Pending {
		reason := p.plan.Waits.reason(i)
		if (reason == Resources || reason == Priority) && slices.ContainsFunc(j.Request.Shape().Resources, isShort) {
			p.plan.Waits.setReason(i, Licenses)
		}
	}
}

// planOrClaim keeps resources for a job: from a known moment if there is one, and otherwise by a claim.
// It returns the job's reason, which is another if the planned start would break a limit.
func (p *pass) planOrClaim(q *queuedJob, viable []*demand, reason job.Reason) job.Reason {
	quota := p.quotaOf(q)
	d, g := p.earliestOfAll(viable)
	switch {
	case g != nil:
		// Whole nodes or default memory can come to more there than the least that it needs.
		if limitReason := quota.refuses(d.partition, d.limit, &g.amount, 0); limitReason != "" {
			return limitReason
		}
		p.planStart(q, d, g, reason)
	case reason == Resources:
		isOverdue := timeWaited(p.now, q.job) >= overdueAfter
		if p.claim(viable[0], isOverdue) {
			quota.plan(viable[0], q.need, claimStart)
		}
	}
	p.plannedStarts++
	// A job that waits out a reservation leaves its class open for one that fits before it.
	p.classes[q.class].hasPlannedStart = reason == Resources
	return reason
}

// earliestOfAll is the earliest sure start in any of a job's partitions, or nil.
func (p *pass) earliestOfAll(demands []*demand) (best *demand, earliest *grant) {
	for _, d := range demands {
		g := p.earliestStart(d, 0, p.recordsPlacements())
		if g != nil && (earliest == nil || g.start < earliest.start) {
			best = d
			earliest = g
		}
	}
	return best, earliest
}

// planStart books a planned start, and tells of it in the job's wait.
func (p *pass) planStart(q *queuedJob, d *demand, g *grant, reason job.Reason) {
	p.bookGrant(g)
	p.countGrant(q, g)
	// At a limit the job would lose its planned start, so its owner's other jobs leave enough of the quota from now on.
	// One that waits out a reservation, perhaps for days, does not stop them meanwhile.
	var countsFrom time.Duration
	if reason != Resources {
		countsFrom = g.start
	}
	p.quotaOf(q).plan(d, g.amount, countsFrom)

	if p.plan.Waits.hasPlannedStart(q.pendingIndex) { // An earlier element of the array has a planned start already.
		return
	}
	start := g.start
	if start == soon && p.preemptions.planned[q.job.ID] {
		start = p.preemptGrace()
	}
	p.plan.Waits.setReason(q.pendingIndex, reason)
	p.plan.Waits.setStart(q.pendingIndex, p.now.Add(start), g.allocation.Nodes())
	p.recordPlacement(q, d, g)
}

// diagnose finds the most lasting thing that keeps a job from starting. The quota may be nil.
func (t *timeline) diagnose(d *demand, quota *quota) job.Reason {
	empty := emptyCluster()
	placement := t.place(d, empty)
	if placement == nil {
		if t.fits(d, emptyClusterWindow()) {
			return NodesDown
		}
		return BadConstraints
	}
	if quota != nil {
		if _, reason := t.grantWithinQuota(quota, d, empty, placement); reason != "" {
			return reason
		}
	}
	switch r := t.firstReservationInWay(d); {
	case r == nil:
		return Resources
	case r.Maintenance:
		return Maintenance
	}
	return NodesReserved
}

// firstReservationInWay finds the first reservation that keeps a job from starting now, or that would do so even if
// the nodes were empty. It returns nil if none does.
func (t *timeline) firstReservationInWay(d *demand) (first *job.Reservation) {
	if len(t.reservations) == 0 {
		return nil
	}
	end, _ := t.runsUntil(d, 0, d.shortest)
	onlyReservations := &window{to: end}
	placement := t.place(d, &window{to: end, free: t.free, ignoreReservations: true})
	if placement == nil && !t.fits(d, onlyReservations) {
		placement = t.place(d, emptyCluster())
	}
	for _, at := range placement {
		r := t.reservationInWay(d, &t.nodes[at.node], onlyReservations)
		if r != nil && (first == nil || r.Start.Before(first.Start)) {
			first = r
		}
	}
	return first
}

// beginBackfill takes the promotions back, so that the gaps go to the cheapest jobs. The first job of each class that
// has no planned start yet keeps its position, in order to get one.
func (p *pass) beginBackfill() {
	p.backfilling = true
	if !p.policy.Order.backfills() {
		return
	}
	var promoted []*position
	firstOfClass := make([]*position, len(p.classes))
	for at := range p.queue.all() {
		class := p.jobs[at.job].class
		if firstOfClass[class] == nil || p.compare(at, firstOfClass[class]) < 0 {
			firstOfClass[class] = at
		}
		if at.tier < tierOrdinary {
			promoted = append(promoted, at)
		}
	}
	for _, at := range promoted {
		class := p.jobs[at.job].class
		if p.classes[class].hasPlannedStart || firstOfClass[class] != at {
			*at = p.positionOf(at.job)
		}
	}
	p.queue.sort()
}
