package sched

// This file is the fair-share policy: it gives each waiting job its tier and its cost. The numbers were chosen on the
// job logs that docs/scheduling.md reports on.

import (
	"slices"
	"time"

	"skerry/job"
)

const (
	// overdueAfter is how long a job waits before it goes first, whatever its owner's usage.
	overdueAfter = 48 * time.Hour
	// usagePenalty is how many times dearer a job is for someone who has had the whole cluster.
	usagePenalty = 20
	// shortestGuess keeps differences of seconds in run time from outweighing fair share.
	shortestGuess = 10 * time.Second
	// overdueCostScale over the seconds waited is an overdue job's cost. It is large so that priorities show the age.
	overdueCostScale = 1e12
)

// A sweep is many waiting jobs of one user. Guessed run times and age would both put it ahead of everyone else
// for as long as it lasts, so it gets neither.
const (
	// sweepSize is how many waiting jobs make a sweep.
	sweepSize = 16
	// hugeSweepSize is how many make one that goes by usage alone, even if its owner has had under half of all usage.
	hugeSweepSize = 200
	// sweepStalledAfter is how long a sweep must stand still before its age counts again.
	sweepStalledAfter = 30 * time.Minute
	// sweepRunTime is how long a sweep's running and older jobs are taken to run, so that sweeps take turns.
	sweepRunTime = time.Hour
)

// user is what a pass knows of someone with waiting jobs.
type user struct {
	tally *tally

	usage         float64 // It takes in what the running jobs have used so far.
	runningWeight float64
	// guessedRunTime is the mean of the latest jobs, or zero if none has finished.
	guessedRunTime     time.Duration
	lastStart, lastEnd time.Time

	// backlog counts the jobs and elements in the queue, and backlogWeight sums their weights.
	backlog       int
	backlogWeight float64
	// oldest is the index in pass.jobs of the oldest among those with the best overrides, or -1.
	oldest int
	// behindShares is the oldest job for whole GPUs, if shares might keep it waiting. See order_gpus.go.
	behindShares *queuedJob

	hasSweep      bool    // The backlog is a sweep that is being served.
	hasHeavySweep bool    // That sweep has also had more than its share.
	penalty       float64 // It multiplies the cost of each job.
}

// userOf finds or adds a job's owner, and returns the index in p.users.
func (p *pass) userOf(j *job.Job) int {
	if index, known := p.userIndex[j.User.UID]; known {
		return index
	}
	u := user{tally: p.newUserTally(&j.User), oldest: -1}
	if at, found := p.snapshot.Ledger.find(j.User.UID); found && p.policy.Order.usesFairShare() {
		past := p.snapshot.Ledger.Users[at]
		u.usage = past.Usage.at(p.now)
		u.lastStart = past.LastStart
		u.lastEnd = past.Usage.At
		for _, run := range past.Recent {
			u.guessedRunTime += max(run.Elapsed, time.Second) / time.Duration(len(past.Recent))
		}
	}
	index := len(p.users)
	p.users = append(p.users, u)
	p.userIndex[j.User.UID] = index
	return index
}

func (p *pass) ownerOf(q *queuedJob) *user { return &p.users[p.members[q.member].user] }

// countRunningJobs adds the running jobs to their owners' and their accounts' usage and limits, and to their arrays'
// counts.
func (p *pass) countRunningJobs() {
	p.totalUsage = p.snapshot.Ledger.Total.at(p.now)
	for _, j := range p.snapshot.Running {
		if !j.State.Active() {
			continue
		}
		if j.Array != nil {
			p.runningElements[j.Array.ID]++
		}
		held := j.Allocation.Total()
		var weight, usage float64
		if p.policy.Order.usesFairShare() && isUncharged(j) {
			weight = p.weight(&held)
			usage = weight * accrued(j.Elapsed(p.now))
			p.totalUsage += usage
		}
		held = p.withGPUTypes(held, j.Allocation)
		if len(p.accounts.all) > 0 {
			p.countForAccount(j, &held, weight, usage)
		}
		index, hasWaitingJobs := p.userIndex[j.User.UID]
		if !hasWaitingJobs {
			continue
		}
		u := &p.users[index]
		u.tally.charge(p.partition(j.Partition), &held)
		u.usage += usage
		u.runningWeight += weight
		if j.Started.After(u.lastStart) {
			u.lastStart = j.Started
		}
	}
}

// fillQueue gives a position and a priority to each job that is not at a limit.
func (p *pass) fillQueue() {
	queuedUsers := 0
	theirUsage := 0.0
	if p.goesByAccounts() {
		p.queue.reset(len(p.members))
	}
	for i := range p.jobs {
		q := &p.jobs[i]
		if p.isAtLimit(q) && !p.isDueRoom(q) {
			continue
		}
		u := p.ownerOf(q)
		if u.oldest < 0 {
			queuedUsers++
			theirUsage += u.usage
		}
		if u.oldest < 0 || q.overrides.before(p.jobs[u.oldest].overrides) {
			u.oldest = i
		}
		q.olderElements = u.backlog
		q.olderWeight = u.backlogWeight
		u.backlog += q.elementsLeft
		u.backlogWeight += float64(q.elementsLeft) * q.weight
		p.queue.add(p.laneOf(q), position{job: i})
	}
	for i := range p.users {
		p.judgeUsage(&p.users[i], theirUsage/float64(queuedUsers))
	}
	p.findJobsBehindShares()
	for at := range p.queue.all() {
		*at = p.promotedPositionOf(at.job)
	}
	p.queue.sort()
	if p.goesByAccounts() {
		p.divideCluster()
	}
	p.showPriorities()
}

// judgeUsage sets a user's penalty, and says whether the backlog is a sweep. The mean is over the users in the queue.
func (p *pass) judgeUsage(u *user, meanUsage float64) {
	isBeingServed := u.runningWeight > 0 || p.now.Sub(u.lastEnd) < overdueAfter
	u.hasSweep = u.backlog >= sweepSize && isBeingServed
	dominates := u.backlog >= hugeSweepSize || u.usage > p.totalUsage/2
	u.hasHeavySweep = u.hasSweep && dominates && u.usage > meanUsage
	u.penalty = 1
	if p.totalUsage > 0 {
		u.penalty += usagePenalty * u.usage / p.totalUsage
	}
}

// positionOf works out the position of a job's next element, by its overrides and its cost.
func (p *pass) positionOf(index int) position {
	q := &p.jobs[index]
	u := p.ownerOf(q)
	at := position{overrides: q.overrides, tier: tierOrdinary, job: index}
	at.overrides.hasVictims = p.preemptions.hasVictims(q)
	isDeepInHugeSweep := u.backlog >= hugeSweepSize && q.olderElements+q.elementsServed >= sweepSize
	switch {
	case !p.policy.Order.usesFairShare(): // Every cost is zero, so the jobs go by their ids.
	case u.hasHeavySweep || isDeepInHugeSweep:
		weightAhead := u.runningWeight + q.olderWeight + float64(q.elementsServed)*q.weight
		at.tier = tierSweep
		at.cost = u.usage + weightAhead*sweepRunTime.Seconds()
	case p.policy.Order == FairAge:
		daysWaited := timeWaited(p.now, q.job).Hours() / 24
		at.cost = u.penalty * overdueAfter.Seconds() / (1 + daysWaited)
	default:
		at.cost = u.penalty * u.guessRunTime(q.limit).Seconds()
	}
	return at
}

// promotedPositionOf is positionOf, except that a user's oldest job may move to a better tier.
// That decides who gets a planned start, and does not count in backfill.
func (p *pass) promotedPositionOf(index int) position {
	at := p.positionOf(index)
	q := &p.jobs[index]
	u := p.ownerOf(q)
	if q == u.behindShares && q.elementsServed == 0 {
		at = p.promoteAheadOfShares(at, q)
	}
	if !p.policy.Order.usesFairShare() || index != u.oldest || q.elementsServed > 0 {
		return at
	}
	waited := timeWaited(p.now, q.job)
	p.wakeIn(overdueAfter - waited)
	switch {
	case waited >= overdueAfter && (!u.hasSweep || p.sweepWasPassedOver(u)):
		at.tier = tierOverdue
		at.cost = overdueCostScale / waited.Seconds()
	case at.tier == tierOrdinary && u.runningWeight == 0:
		at.tier = tierNewcomer
	}
	return at
}

// sweepWasPassedOver reports whether a sweep has stood still for a while, as someone with no sweep started a job.
// Only then does its age count: otherwise an old sweep would be ahead of everyone until its last job.
func (p *pass) sweepWasPassedOver(u *user) bool {
	if min(p.now.Sub(u.lastStart), p.now.Sub(u.lastEnd)) < sweepStalledAfter {
		return false
	}
	overtook := func(uid uint32, start time.Time) bool {
		index, hasWaitingJobs := p.userIndex[uid]
		return start.After(u.lastStart) && (!hasWaitingJobs || !p.users[index].hasSweep)
	}
	byRunningJob := func(j *job.Job) bool { return overtook(j.User.UID, j.Started) }
	byEndedJob := func(a *UserUsage) bool { return overtook(a.UID, a.LastStart) }
	return slices.ContainsFunc(p.snapshot.Running, byRunningJob) ||
		slices.ContainsFunc(p.snapshot.Ledger.Users, byEndedJob)
}

// guessRunTime guesses how long the user's next job will run. It decides only the order, and never a planned start.
func (u *user) guessRunTime(limit time.Duration) time.Duration {
	if u.guessedRunTime == 0 {
		return max(shortestGuess, orZero(limit))
	}
	return max(shortestGuess, min(u.guessedRunTime, limit))
}
