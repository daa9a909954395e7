package sched

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

// quota is all that bounds one user's jobs in one account during a pass. Any part may be nil.
// A nil quota allows everything, and every method accepts it.
type quota struct {
	user, account *tally
	budget        *BudgetUse
}

// emptyQuota is that of a job with nothing used, or nil if the cluster has no limits.
func (t *timeline) emptyQuota(d *demand) *quota {
	if !t.hasLimits {
		return nil
	}
	return &quota{
		user:    t.newUserTally(&d.job.User),
		account: t.newAccountTally(d.account),
		budget:  newBudgetUse(t.now, d.account, Ledger{}),
	}
}

// charge counts a job that starts with a time limit.
func (q *quota) charge(p *partition, limit time.Duration, held *job.Amount) {
	if q == nil {
		return
	}
	q.user.charge(p, held)
	q.account.charge(p, held)
	if q.budget != nil {
		q.budget.Promised = q.budget.Promised.plus(hoursOf(held, limit))
	}
}

// plan counts a job from a later moment on.
func (q *quota) plan(d *demand, amount job.Amount, from time.Duration) {
	if q == nil {
		return
	}
	q.user.plan(d.partition, amount, from)
	q.account.plan(d.partition, amount, from)
	if q.budget != nil && from <= claimStart { // A job that is days away does not keep the others from the budget.
		q.budget.planned = q.budget.planned.plus(hoursOf(&amount, d.limit))
	}
}

// exceeded finds the first limit that one more job would break, or returns nil.
// The planned jobs count if they begin before that job ends.
func (q *quota) exceeded(p *partition, amount *job.Amount, end time.Duration) *limitCounter {
	if q == nil {
		return nil
	}
	return cmp.Or(q.user.exceeded(p, amount, end), q.account.exceeded(p, amount, end))
}

// refuses is the reason that a job with a time limit gets for the limit or the budget that it would break, or nothing.
// If only planned jobs are in the way, the job waits behind those. With an end of zero, they do not count.
func (q *quota) refuses(p *partition, limit time.Duration, amount *job.Amount, end time.Duration) job.Reason {
	if q == nil {
		return ""
	}
	if counter := q.exceeded(p, amount, 0); counter != nil {
		return counter.reason()
	}
	if q.budget != nil {
		hours := hoursOf(amount, limit)
		if line := q.budget.exceeded(hours, Hours{}); line != nil {
			return line.reason()
		}
		if end > 0 && q.budget.exceeded(hours, q.budget.planned) != nil {
			return Priority
		}
	}
	if end > 0 && q.exceeded(p, amount, end) != nil {
		return Priority
	}
	return ""
}

// grantWithinQuota grants a placement, or a smaller one that the job accepts if that keeps it inside its quota.
// If a limit prevents both, it gives the reason. If the placement is nil, it returns nothing at all.
func (t *timeline) grantWithinQuota(q *quota, d *demand, w *window, placement []candidate) (*grant, job.Reason) {
	g := t.grantOf(d, w, placement, true)
	smaller := *d
	for g != nil {
		reason := q.refuses(d.partition, d.limit, &g.amount, g.end)
		switch {
		case reason == "" && smaller.minimal && d.usesGPUs():
			return cmp.Or(t.mostCPUsWithinQuota(q, smaller, w), g), ""
		case reason == "":
			return g, ""
		case t.avoidLimitedGPUType(&smaller, q.exceeded(d.partition, &g.amount, g.end)):
		case !smaller.minimal:
			smaller.minimal = true
		case smaller.wantsMostNodes && g.amount.Nodes > d.minNodes:
			// An eighth of the extra nodes goes at a time, so that a wide range takes few rounds.
			smaller.maxNodes = g.amount.Nodes - max(1, (g.amount.Nodes-d.minNodes)/8)
		case d.sharesCards(): // The share is a smaller fraction of a larger card.
			smaller.leastGPUMemory = smallestGPUOf(g.allocation) + 1
		default:
			return nil, reason
		}
		if !t.fits(&smaller, w) {
			return nil, reason
		}
		g = t.placeAndGrant(&smaller, w, true)
	}
	return nil, ""
}

// avoidLimitedGPUType keeps a job off the cards of the type that a limit names, and reports whether others are left.
// The counter may be nil, or of another kind of limit.
func (c *Cluster) avoidLimitedGPUType(d *demand, counter *limitCounter) bool {
	if counter == nil {
		return false
	}
	gpuType, isTyped := counter.name.gpuType()
	others := make([]bool, len(c.gpuModels))
	for i, model := range c.gpuModels {
		others[i] = isTyped && (d.gpuModels == nil || d.gpuModels[i]) && !model.Is(gpuType)
	}
	if !slices.Contains(others, true) {
		return false
	}
	d.gpuModels = others
	return true
}

// smallestGPUOf is the size of the smallest card in an allocation that has a GPU on each node.
func smallestGPUOf(allocation job.Allocation) int64 {
	smallest := allocation[0].Pools[0].Size
	for i := range allocation {
		smallest = min(smallest, allocation[i].Pools[0].Size)
	}
	return smallest
}

// mostCPUsWithinQuota gives a GPU job that names no CPUs as many for each GPU as its owner's limits leave.
// It returns nil if they leave none.
func (t *timeline) mostCPUsWithinQuota(q *quota, d demand, w *window) *grant {
	d.minimal = false
	for cpus := maxDefaultCPUsPerGPU; cpus > 0; cpus-- {
		d.maxCPUsPerGPU = cpus
		if g := t.placeAndGrant(&d, w, true); g != nil && q.refuses(d.partition, d.limit, &g.amount, g.end) == "" {
			return g
		}
	}
	return nil
}

// leastAmount is what a job counts towards the limits in its smallest form, if it had the cluster to itself.
func (t *timeline) leastAmount(d demand) job.Amount {
	d.makeMinimal()
	if g := t.placeAndGrant(&d, emptyClusterWindow(), false); g != nil {
		return g.amount
	}
	return d.need(d.Shape)
}
