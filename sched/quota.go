package sched

import (
	"cmp"
	"time"

	"skerry/job"
)

// quota is one user's limits on running jobs during a pass, with how much of each is used.
// A nil quota allows everything, and every method accepts it.
type quota struct {
	// byPartition has, for each partition's index, a counter for each of Cluster.summedLimits.
	byPartition [][]limitCounter
	planned     []plannedUse
}

// limitCounter is a limit, with what the running jobs in its scope add up to.
type limitCounter struct {
	limit
	name limitName
	used int64
}

// plannedUse is what a job with a planned start will count. The owner's other jobs must not use that up meanwhile.
type plannedUse struct {
	partition *partition
	amount    job.Amount
	from      time.Duration
}

// newQuota returns a user's quota with nothing used, or nil if the cluster has no limits.
func (c *Cluster) newQuota(u *job.User) *quota {
	if !c.hasLimits {
		return nil
	}
	q := &quota{byPartition: make([][]limitCounter, len(c.partitions))}
	for i := range c.partitions {
		counters := make([]limitCounter, len(c.summedLimits))
		for k, name := range c.summedLimits {
			counters[k] = limitCounter{limit: c.limitFor(u, &c.partitions[i], name), name: name}
		}
		q.byPartition[i] = counters
	}
	return q
}

// charge counts a running job. Its partition is nil if that no longer exists.
func (q *quota) charge(p *partition, held *job.Amount) {
	if q == nil || p == nil {
		return
	}
	own := q.byPartition[p.index]
	for _, counters := range q.byPartition {
		for k := range counters {
			if counter := &counters[k]; counter.scope == own[k].scope {
				counter.used += counter.name.count(held)
			}
		}
	}
}

// plan counts a job from a later moment on.
func (q *quota) plan(p *partition, amount job.Amount, from time.Duration) {
	if q != nil {
		q.planned = append(q.planned, plannedUse{partition: p, amount: amount, from: from})
	}
}

// exceeded finds the first limit that one more job would break, or returns nil.
// The planned jobs count if they begin before that job ends.
func (q *quota) exceeded(p *partition, amount *job.Amount, end time.Duration) *limitCounter {
	if q == nil {
		return nil
	}
	counters := q.byPartition[p.index]
	for k := range counters {
		counter := &counters[k]
		if counter.most == unlimited {
			continue
		}
		added := counter.name.count(amount)
		total := counter.used + added
		for i := range q.planned {
			other := &q.planned[i]
			if other.from < end && q.byPartition[other.partition.index][k].scope == counter.scope {
				total += counter.name.count(&other.amount)
			}
		}
		if added > 0 && total > counter.most {
			return counter
		}
	}
	return nil
}

// refuses is the reason that a job gets for the limit that it would break, or nothing.
// If only the owner's planned jobs are in the way, the job waits behind those.
func (q *quota) refuses(p *partition, amount *job.Amount, end time.Duration) job.Reason {
	if counter := q.exceeded(p, amount, 0); counter != nil {
		return counter.name.reason()
	}
	if end > 0 && q.exceeded(p, amount, end) != nil {
		return Priority
	}
	return ""
}

// grantWithinQuota grants a placement, or a smaller one that the job accepts if that keeps its owner inside the limits.
// If a limit prevents both, it gives the reason. If the placement is nil, it returns nothing at all.
func (t *timeline) grantWithinQuota(q *quota, d *demand, w *window, placement []candidate) (*grant, job.Reason) {
	g := t.grantOf(d, w, placement, true)
	smaller := *d
	for g != nil {
		reason := q.refuses(d.partition, &g.amount, w.to)
		switch {
		case reason == "" && smaller.minimal && d.usesGPUs():
			return cmp.Or(t.mostCPUsWithinQuota(q, smaller, w), g), ""
		case reason == "":
			return g, ""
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
		if g := t.placeAndGrant(&d, w, true); g != nil && q.refuses(d.partition, &g.amount, w.to) == "" {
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
