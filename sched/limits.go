package sched

// This file works out which of the policy's limits apply to a user and to an account.
// tally.go counts jobs against them.

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"skerry/job"
	"skerry/topology"
)

// limitName is something that Limits can bound: one of the constants below, any job.Resource, or the GPUs of a type.
type limitName string

const (
	nodesPerJob limitName = "nodes per job"
	queuedJobs  limitName = "queued jobs"
	runningJobs limitName = "running jobs"
)

const gpusOfTypePrefix = string(job.GPU) + ":"

func gpusOfType(gpuType string) limitName { return limitName(gpusOfTypePrefix + gpuType) }

func (name limitName) gpuType() (gpuType string, isTyped bool) {
	return strings.CutPrefix(string(name), gpusOfTypePrefix)
}

// withGPUTypes adds to an amount the cards of an allocation, under each type that a limit names.
func (c *Cluster) withGPUTypes(amount job.Amount, allocation job.Allocation) job.Amount {
	for _, gpuType := range c.limitedGPUTypes {
		typed := job.Quantity{Resource: job.Resource(gpusOfType(gpuType))}
		for i := range allocation {
			for _, held := range allocation[i].Pools {
				if held.Resource == job.GPU && (topology.GPU{Model: held.Model}).Is(gpuType) {
					typed.Amount += held.GPUParts()
				}
			}
		}
		amount.Others = amount.Others.Plus(typed)
	}
	return amount
}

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
	default:
		most, isSet = l.Resources.Find(job.Resource(name))
	}
	for _, typed := range l.GPUsOfType {
		if gpusOfType(typed.Name) == name {
			most = typed.Count
			isSet = true
		}
	}
	if !isSet || most < 0 {
		return unlimited, isSet
	}
	if _, isTyped := name.gpuType(); isTyped || name == limitName(job.GPU) {
		most = min(most, unlimited/job.WholeGPU) * job.WholeGPU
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

// text writes a result of count for a sentence.
func (name limitName) text(count int64) string {
	if name == runningJobs {
		return job.Counted(int(count), "running job")
	}
	if gpuType, isTyped := name.gpuType(); isTyped {
		return job.GPU.Text(count) + " of type " + gpuType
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
	c.limitedGPUTypes = c.policy.LimitedGPUTypes()
	c.hasLimits = c.hasLimits || slices.ContainsFunc(c.policy.Accounts, func(a Account) bool { return a.Budget != nil })
	c.summedLimits = []limitName{runningJobs}
	for resource := range (&job.Amount{Others: listed}).All() {
		c.summedLimits = append(c.summedLimits, limitName(resource))
	}
	for _, gpuType := range c.limitedGPUTypes {
		c.summedLimits = append(c.summedLimits, gpusOfType(gpuType))
	}
}

// CountsQueued reports whether [Admit] needs a snapshot's jobs, because queued jobs are limited.
func (c *Cluster) CountsQueued() bool { return c.countsQueued }

// limit is one of Limits as it applies to one user in one partition, or to an account.
type limit struct {
	most int64
	// scope is the partition that set it, whose jobs alone count. If it is nil,
	// the jobs count in every partition that does not set its own.
	scope *partition
	// account is nil for the limit of a user.
	account *Account
}

// limitFor finds the most particular table that sets a limit for a user.
func (c *Cluster) limitFor(u *job.User, p *partition, name limitName) limit {
	own := []string{u.Name}
	if most, isSet := mostGenerous(p.UserLimits, own, name); isSet {
		return limit{most: most, scope: p}
	}
	if most, isSet := mostGenerous(c.policy.UserLimits, own, name); isSet {
		return limit{most: most}
	}
	if most, isSet := mostGenerous(p.GroupLimits, u.GroupNames, name); isSet {
		return limit{most: most, scope: p}
	}
	if most, isSet := mostGenerous(c.policy.GroupLimits, u.GroupNames, name); isSet {
		return limit{most: most}
	}
	if most, isSet := p.Limits.get(name); isSet {
		return limit{most: most, scope: p}
	}
	most, _ := c.policy.Limits.get(name)
	return limit{most: most}
}

// mostGenerous is the highest value that the tables of some users or groups give a limit.
func mostGenerous(tables map[string]Limits, holders []string, name limitName) (most int64, isSet bool) {
	if len(tables) == 0 {
		return 0, false
	}
	for _, holder := range holders {
		limits := tables[holder]
		if value, found := limits.get(name); found {
			most = max(most, value)
			isSet = true
		}
	}
	return most, isSet
}

// limit finds one of an account's limits. A nil account has none.
func (a *Account) limit(name limitName) limit {
	if a == nil {
		return limit{most: unlimited}
	}
	most, _ := a.Limits.get(name)
	return limit{most: most, account: a}
}

// holderText names whom a limit binds, given the owner of a job that it applies to.
func (l limit) holderText(owner *job.User) string {
	if l.account != nil {
		return "account " + l.account.Name
	}
	return owner.Name
}

// CountsQueuedOfAccounts reports whether [Admit] needs the waiting jobs of all users, and not only the owner's.
func (c *Cluster) CountsQueuedOfAccounts() bool {
	return slices.ContainsFunc(c.policy.Accounts, func(a Account) bool { return a.limit(queuedJobs).most != unlimited })
}

// checkQueuedInAccount refuses a job that would put its account over the limit on waiting jobs.
func (c *Cluster) checkQueuedInAccount(pending []*job.Job, j *job.Job) error {
	account := c.accountOf(j)
	applied := account.limit(queuedJobs)
	if applied.most == unlimited {
		return nil
	}
	return checkWaiting(pending, j, applied, func(other *job.Job) bool { return other.Request.Account == account.Name })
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
	counts := func(other *job.Job) bool { return other.User.UID == j.User.UID && isInScope[other.Partition] }
	return checkWaiting(pending, j, applied, counts)
}

// checkWaiting refuses a job that, with those waiting jobs which count, is over a limit.
func checkWaiting(pending []*job.Job, j *job.Job, applied limit, counts func(*job.Job) bool) error {
	waiting := 0
	for _, other := range pending {
		if !counts(other) {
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
			applied.holderText(&j.User), job.Counted(int(applied.most), "waiting job"), waiting, j.Elements())
	}
	return nil
}
