package sched

// This file works out which of the policy's limits applies to a user. quota.go counts jobs against them.

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"skerry/job"
)

// limitName is something that Limits can bound: one of the constants below, or any job.Resource.
type limitName string

const (
	nodesPerJob limitName = "nodes per job"
	queuedJobs  limitName = "queued jobs"
	runningJobs limitName = "running jobs"
)

// unlimited is the value of a limit that is not set, or that is set to NoLimit.
const unlimited = math.MaxInt64

// get returns one limit of a table, in the units of job.Amount.Of, and whether the table sets it.
func (l *Limits) get(name limitName) (most int64, isSet bool) {
	switch name {
	case nodesPerJob:
		most, isSet = valueOf(l.NodesPerJob)
	case queuedJobs:
		most, isSet = valueOf(l.QueuedJobs)
	case runningJobs:
		most, isSet = valueOf(l.RunningJobs)
	case limitName(job.CPU):
		most, isSet = valueOf(l.CPUs)
	case limitName(job.Memory):
		most, isSet = valueOf(l.Memory)
	case limitName(job.GPU):
		most, isSet = valueOf(l.GPUs)
		most = min(max(most, NoLimit), unlimited/job.WholeGPU) * job.WholeGPU
	default:
		most, isSet = l.Resources.Find(job.Resource(name))
	}
	if !isSet || most < 0 {
		return unlimited, isSet
	}
	return most, true
}

func valueOf[T ~int | ~int64](optional *T) (value int64, isSet bool) {
	if optional == nil {
		return 0, false
	}
	return int64(*optional), true
}

// count is what a job that holds some amount adds to a limit on running jobs.
func (name limitName) count(held *job.Amount) int64 {
	if name == runningJobs {
		return 1
	}
	return held.Of(job.Resource(name))
}

// reason is why a job waits when a limit on running jobs stops it.
func (name limitName) reason() job.Reason {
	switch resource := job.Resource(name); {
	case name == runningJobs:
		return JobLimit
	case resource == job.CPU:
		return CPULimit
	case resource == job.Memory:
		return MemoryLimit
	case resource.OfCluster():
		return LicenseLimit
	}
	return DeviceLimit
}

// text writes a result of count for a sentence.
func (name limitName) text(count int64) string {
	if name == runningJobs {
		return job.Counted(int(count), "running job")
	}
	return job.Resource(name).Text(count)
}

func (c *Cluster) indexLimits() {
	var listed job.Quantities
	for _, limits := range c.policy.AllLimits() {
		queued, _ := limits.get(queuedJobs)
		c.countsQueued = c.countsQueued || queued != unlimited
		c.hasLimits = c.hasLimits || !reflect.ValueOf(limits).IsZero()
		listed = listed.Plus(limits.Resources...) // Only the names matter here.
	}
	c.summedLimits = []limitName{runningJobs}
	for resource := range (&job.Amount{Others: listed}).All() {
		c.summedLimits = append(c.summedLimits, limitName(resource))
	}
}

// CountsQueued reports whether [Admit] needs a snapshot's jobs, because queued jobs are limited.
func (c *Cluster) CountsQueued() bool { return c.countsQueued }

// limit is one of Limits as it applies to one user in one partition.
type limit struct {
	most int64
	// scope is the partition that set it, whose jobs alone count. If it is nil,
	// the jobs count in every partition that does not set its own.
	scope *partition
}

// limitFor finds the most particular table that sets a limit.
func (c *Cluster) limitFor(u *job.User, p *partition, name limitName) limit {
	own := c.policy.UserLimits[u.Name]
	if most, isSet := own.get(name); isSet {
		return limit{most: most}
	}
	var ofGroups []int64
	for _, group := range u.GroupNames {
		limits := c.policy.GroupLimits[group]
		if most, isSet := limits.get(name); isSet {
			ofGroups = append(ofGroups, most)
		}
	}
	if len(ofGroups) > 0 {
		return limit{most: slices.Max(ofGroups)}
	}
	if most, isSet := p.Limits.get(name); isSet {
		return limit{most: most, scope: p}
	}
	most, _ := c.policy.Limits.get(name)
	return limit{most: most}
}

// checkQueuedJobs refuses a job that would put its owner over the limit on waiting jobs.
func (c *Cluster) checkQueuedJobs(pending []*job.Job, j *job.Job, p *partition) error {
	applied := c.limitFor(&j.User, p, queuedJobs)
	if applied.most == unlimited {
		return nil
	}
	isInScope := map[string]bool{}
	for i := range c.partitions {
		other := &c.partitions[i]
		isInScope[other.Name] = c.limitFor(&j.User, other, queuedJobs).scope == applied.scope
	}
	waiting := 0
	for _, other := range pending {
		if other.User.UID != j.User.UID || !isInScope[other.Partition] {
			continue
		}
		if other.ID == j.ID {
			return nil // This is an update, which adds no job.
		}
		waiting += other.Elements()
	}
	if int64(waiting+j.Elements()) > applied.most {
		return fmt.Errorf("%s may have %s and has %d, so there is no room for %d more; "+
			"submit fewer, or wait for some to start",
			j.User.Name, job.Counted(int(applied.most), "waiting job"), waiting, j.Elements())
	}
	return nil
}
