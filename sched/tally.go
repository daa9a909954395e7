package sched

import (
	"reflect"
	"time"

	"skerry/job"
)

// tally is one user's or one account's limits on running jobs during a pass, with how much of each is used.
// A nil tally allows everything, and every method accepts it.
type tally struct {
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

// plannedUse is what a job with a planned start will count. The other jobs must not use that up meanwhile.
type plannedUse struct {
	partition *partition
	amount    job.Amount
	from      time.Duration
}

// newUserTally returns one with nothing used, or nil if the cluster has no limits.
func (c *Cluster) newUserTally(u *job.User) *tally {
	if !c.hasLimits {
		return nil
	}
	return c.newTally(func(p *partition, name limitName) limit { return c.limitFor(u, p, name) })
}

// newAccountTally returns one with nothing used, or nil if the account is nil or has no limits.
func (c *Cluster) newAccountTally(a *Account) *tally {
	if a == nil || reflect.ValueOf(a.Limits).IsZero() {
		return nil
	}
	return c.newTally(func(_ *partition, name limitName) limit { return a.limit(name) })
}

func (c *Cluster) newTally(limitIn func(*partition, limitName) limit) *tally {
	t := &tally{byPartition: make([][]limitCounter, len(c.partitions))}
	for i := range c.partitions {
		counters := make([]limitCounter, len(c.summedLimits))
		for k, name := range c.summedLimits {
			counters[k] = limitCounter{limit: limitIn(&c.partitions[i], name), name: name}
		}
		t.byPartition[i] = counters
	}
	return t
}

// reason is why a job waits when this limit stops it.
func (c *limitCounter) reason() job.Reason {
	either := func(ofUser, ofAccount job.Reason) job.Reason {
		if c.account != nil {
			return ofAccount
		}
		return ofUser
	}
	switch resource := job.Resource(c.name); {
	case c.name == runningJobs:
		return either(JobLimit, AccountJobLimit)
	case resource == job.CPU:
		return either(CPULimit, AccountCPULimit)
	case resource == job.Memory:
		return either(MemoryLimit, AccountMemoryLimit)
	case resource.OfCluster():
		return either(LicenseLimit, AccountLicenseLimit)
	}
	return either(DeviceLimit, AccountDeviceLimit)
}

// charge counts a running job. Its partition is nil if that no longer exists.
func (t *tally) charge(p *partition, held *job.Amount) {
	if t == nil || p == nil {
		return
	}
	own := t.byPartition[p.index]
	for _, counters := range t.byPartition {
		for k := range counters {
			if counter := &counters[k]; counter.scope == own[k].scope {
				counter.used += counter.name.count(held)
			}
		}
	}
}

// plan counts a job from a later moment on.
func (t *tally) plan(p *partition, amount job.Amount, from time.Duration) {
	if t != nil {
		t.planned = append(t.planned, plannedUse{partition: p, amount: amount, from: from})
	}
}

// exceeded finds the first limit that one more job would break, or returns nil.
// The planned jobs count if they begin before that job ends.
func (t *tally) exceeded(p *partition, amount *job.Amount, end time.Duration) *limitCounter {
	if t == nil {
		return nil
	}
	counters := t.byPartition[p.index]
	for k := range counters {
		counter := &counters[k]
		if counter.most == unlimited {
			continue
		}
		added := counter.name.count(amount)
		total := counter.used + added
		for i := range t.planned {
			other := &t.planned[i]
			if other.from < end && t.byPartition[other.partition.index][k].scope == counter.scope {
				total += counter.name.count(&other.amount)
			}
		}
		if added > 0 && total > counter.most {
			return counter
		}
	}
	return nil
}
