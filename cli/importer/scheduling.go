package importer

// This file carries over the order of waiting jobs, and preemption.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/sched"
)

// defaultPriorityTier is the tier of a partition whose line gives none.
const defaultPriorityTier = 1

// order returns the order of skerry's that is nearest to how Slurm ranked jobs.
func (c *converter) order() sched.Order {
	isBasic := c.global.use("PriorityType").mentions("basic")
	for _, weight := range c.global {
		hadNoEffect := isBasic || weight.value == "0"
		if keyHasPrefix(weight, "priorityweight") && (hadNoEffect || weight.hasKey("PriorityWeightAge")) {
			weight.used = true // Every one of these orders goes by age.
		}
	}
	fairShare := c.global.find("PriorityWeightFairshare")
	switch {
	case c.global.use("SchedulerType").mentions("builtin"): // Slurm did not backfill.
		return sched.FCFS
	case isBasic || c.number(fairShare) == 0:
		return sched.EASY
	}
	fairShare.markDropped(`order = "fair" ranks jobs by shares, past usage and age, in its own way and without weights`)
	return sched.FairAge
}

func (c *converter) ranksByShares() bool { return c.order() == sched.FairAge }

func (c *converter) writeScheduling() {
	order := c.order()
	c.out.section("[scheduling]")
	c.out.comment("This order is the nearest to Slurm's. Without the line, short jobs and light users go first.")
	c.out.set("order", string(order))
	c.out.set("cpus_per_gpu", c.number(c.global.use("DefCpuPerGPU")))
	c.out.set("preempt_grace", c.preemptGrace)
}

// priorityTier returns a partition's tier.
func (c *converter) priorityTier(l line) int {
	tier := l.use("PriorityTier", "Priority")
	if tier == nil {
		return defaultPriorityTier
	}
	return c.number(tier)
}

// markPreemptible marks the partitions whose jobs Slurm could preempt for those of a higher tier, and sets
// c.preemptGrace. No other kind of preemption is carried over.
func (c *converter) markPreemptible(partitions []partition) {
	if !c.global.find("PreemptType").mentions("partition_prio") {
		return
	}
	preemptType := c.global.use("PreemptType")
	clusterMode := c.global.use("PreemptMode")
	topTier := slices.MaxFunc(partitions, func(a, b partition) int { return cmp.Compare(a.tier, b.tier) }).tier

	lowTiers := map[int]bool{}
	graces := map[time.Duration]bool{}
	for i := range partitions {
		p := &partitions[i]
		mode := cmp.Or(p.line.use("PreemptMode"), clusterMode)
		graceTime := p.line.use("GraceTime")
		if mode == nil || strings.EqualFold(mode.value, "OFF") || p.tier == topTier {
			continue
		}
		if !strings.EqualFold(mode.value, "REQUEUE") {
			c.differs("a preempted job is stopped and requeued, unless it says --no-requeue", mode)
		}
		p.isPreemptible = true
		lowTiers[p.tier] = true
		grace := c.seconds(graceTime)
		graces[grace] = true
		c.preemptGrace = max(c.preemptGrace, grace)
	}
	if len(graces) > 1 {
		c.differs("all preemptible partitions get the longest GraceTime, as preempt_grace")
	}
	for _, p := range partitions {
		for tier := range lowTiers {
			if p.isPreemptible != (p.tier <= tier) {
				c.differs("a job of any partition that is not preemptible may preempt, whatever its tier, "+
					"and no other may", preemptType)
				return
			}
		}
	}
}
