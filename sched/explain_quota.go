package sched

// This file says how limits, budgets, shares and partitions' priorities hold a job up.

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
)

// sayLimit explains the limit that the job's reason stands for, if it stands for one.
func (x *explainer) sayLimit(d *demand) {
	quota := x.member().quota
	if quota == nil {
		return
	}
	for _, t := range []*tally{quota.user, quota.account} {
		if index := x.findLimit(d, t); index >= 0 {
			x.sayLimitOf(d, t, index)
		}
	}
}

// findLimit returns the index among Cluster.summedLimits of the tally's limit behind the job's reason, or -1.
// Several limits can have one reason, and then it is the first that the job would break.
func (x *explainer) findLimit(d *demand, t *tally) int {
	if t == nil {
		return -1
	}
	counters := t.byPartition[d.partition.index]
	amount := x.leastAmount(*d)
	hasReason := func(c limitCounter) bool { return c.reason() == x.Wait.Reason && c.most != unlimited }
	broken := slices.IndexFunc(counters, func(c limitCounter) bool {
		added := c.name.count(&amount)
		return hasReason(c) && added > 0 && c.used+added > c.most
	})
	if broken >= 0 {
		return broken
	}
	return slices.IndexFunc(counters, hasReason)
}

func (x *explainer) sayLimitOf(d *demand, t *tally, index int) {
	counter := t.byPartition[d.partition.index][index]
	owner := &x.job.User
	x.addBlockers(func(other *job.Job) bool {
		counts := counter.account != nil && other.Request.Account == counter.account.Name
		if p := x.partition(other.Partition); counter.account == nil && p != nil {
			counts = other.User.UID == owner.UID && t.byPartition[p.index][index].scope == counter.scope
		}
		held := x.withGPUTypes(other.Allocation.Total(), other.Allocation)
		return counts && counter.name.count(&held) > 0
	})
	where := ""
	if counter.scope != nil {
		where = " in partition " + counter.scope.Name
	}
	x.say("The limit for %s%s is %s at once, with %s in use.",
		counter.holderText(owner), where, counter.name.text(counter.most), counter.name.text(counter.used))
	if len(x.Blockers) == 0 {
		return
	}
	blockers := x.snapshot.jobsText(x.Blockers)
	if len(x.Blockers) == 1 {
		x.say("It can start once %s has ended; until then its start is unknown.", blockers)
	} else {
		x.say("It can start once enough of %s have ended; until then its start is unknown.", blockers)
	}
}

// sayRoomKept names the job for which this one must leave room under a limit of their account.
func (x *explainer) sayRoomKept() {
	account := x.member().account
	counter := account.room.keptUnder
	first := account.room.keptFor
	x.say("The limit for account %s is %s at once, with %s in use.",
		account.Name, counter.name.text(counter.most), counter.name.text(counter.used))
	x.say("The rest is kept for job %s of %s, which goes first; until that starts, its start is unknown.",
		first.Label(), first.User.Name)
}

// sayBudget gives the sums of the budget that the job does not fit in, and says when it will.
func (x *explainer) sayBudget(d *demand) {
	budget := x.member().account.budget
	amount := x.leastAmount(*d)
	wanted := hoursOf(&amount, d.limit)
	line := budget.exceeded(wanted, Hours{})
	if line == nil { // It would get more on the nodes that are free than in its smallest form.
		x.say("On the nodes that it can get, it would take more than account %s has left of its budget.",
			d.account.Name)
		return
	}
	if (&BudgetUse{Budget: budget.Budget}).exceeded(wanted, Hours{}) != nil {
		x.say("It cannot start as things are set up: %v.", budget.whyNeverFits(line, d.limit))
		return
	}
	x.say("It may take %s, but account %s has %s left of its budget of %s for this %s: "+
		"%s are used, and its running jobs may take %s more.", line.text(line.wanted), budget.Account,
		HoursText(line.left()), HoursText(line.most), budget.Budget.Per, HoursText(line.used), HoursText(line.promised))
	next := fmt.Sprintf("the next %s, which begins at %s",
		budget.Budget.Per, momentText(budget.End.In(x.now.Location())))
	if line.used+line.wanted <= line.most {
		x.addBlockers(func(other *job.Job) bool { return other.Request.Account == budget.Account })
		x.say("It can start if those end early, and otherwise in %s.", next)
	} else {
		x.Wait.Start = budget.End
		x.say("It waits for %s.", next)
	}
	if fitting := time.Duration(float64(d.limit) * line.left() / line.wanted); fitting >= time.Minute {
		x.say("It would fit with --time=%s.", timeText(fitting.Truncate(time.Minute)))
	}
}

// sayHigherPartitions names the partitions of a higher priority that have waiting jobs for the same nodes.
func (x *explainer) sayHigherPartitions(d *demand) {
	waiting := make([]int, len(x.partitions))
	for i := range x.jobs {
		q := &x.jobs[i]
		if q.partition.rank > d.partition.rank && waitsForItsTurn(x.outcome.Waits.reason(q.pendingIndex)) {
			waiting[q.partition.index] += q.job.Elements()
		}
	}
	isEligible := x.eligibleSet(d)
	var higher []string
	for i, count := range waiting {
		p := &x.partitions[i]
		if count > 0 && slices.ContainsFunc(p.nodes, func(n int) bool { return isEligible[n] }) {
			higher = append(higher, fmt.Sprintf("%d of partition %s (priority %d)", count, p.Name, p.Priority))
		}
	}
	if len(higher) > 0 {
		x.say("Its partition has priority %d, so other waiting jobs go first: %s.",
			d.partition.Priority, firstFewText(higher, "and"))
	}
}

// sayShares tells how the job's account stands, if it has to divide the cluster with others.
func (x *explainer) sayShares() {
	account := x.member().account
	whole := float64(x.total.CPUs)
	if account.due == 0 || account.due >= whole {
		return
	}
	var held float64
	for _, j := range x.snapshot.Running {
		isOwn := x.accounts.byName[j.Request.Account] == account.Account
		if isUncharged(j) && isOwn && (account.Account != nil || j.User.UID == x.job.User.UID) {
			held += x.weight(new(j.Allocation.Total()))
		}
	}
	who := limit{account: account.Account}.holderText(&x.job.User)
	past := ""
	if account.lead > correctionTime.Seconds() {
		past = ". Its recent usage is more than its due"
	}
	x.say("With %s, %s is due %.0f%% of the cluster among those who wait, and holds %.0f%%%s.",
		job.Counted(int(account.shares), "share"), who, 100*account.due/whole, 100*held/whole, past)
}
