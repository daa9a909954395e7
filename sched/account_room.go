package sched

// An account's limits hold for its members together, so one member's stream of small jobs could use up every bit that
// comes free under them, and keep another's larger job waiting for ever. So a job that waits for such a limit has its
// turn like any other, and the account's later jobs must leave it room. That is backfill within the limit: they may
// still start if they end before there is room for it anyway.

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

// maxRoomsTried bounds the jobs that a pass tries to keep room for. Each costs about as much as a planned start.
const maxRoomsTried = maxPlannedStarts

// accountRoom is what a pass needs in order to keep room under one account's limits.
type accountRoom struct {
	// holdings has what the account's jobs count towards its limits, if it has any.
	holdings []holding
	// isContested says that some job of the account could take what is left under the limits.
	isContested bool
	// keptFor is the job that has the room, and keptUnder is the limit that it waits for. Both may be nil.
	keptFor   *job.Job
	keptUnder *limitCounter
}

// holding is what one job holds until some moment.
type holding struct {
	amount job.Amount
	end    time.Duration
}

func (a *accountUse) noteHolding(amount *job.Amount, end time.Duration) {
	if a.tally != nil {
		a.room.holdings = append(a.room.holdings, holding{amount: *amount, end: end})
	}
}

func isAccountLimit(reason job.Reason) bool {
	switch reason {
	case AccountJobLimit, AccountCPULimit, AccountMemoryLimit, AccountDeviceLimit, AccountLicenseLimit:
		return true
	}
	return false
}

// findJobsAtAccountLimits marks each member's oldest job that waits for a limit of the account.
// The other jobs that are at a limit stay out of the queue.
func (p *pass) findJobsAtAccountLimits() {
	if len(p.accountUses) == 0 {
		return
	}
	for i := range p.jobs {
		q := &p.jobs[i]
		switch m := &p.members[q.member]; {
		case m.account.tally == nil:
		case !p.isAtLimit(q):
			m.account.room.isContested = true
		case m.atAccountLimit == nil && isAccountLimit(p.plan.Waits.reason(q.pendingIndex)):
			m.atAccountLimit = q
		}
	}
}

// mayGetRoom reports whether the pass would still try to keep room for a job of a member.
func (p *pass) mayGetRoom(m *member) bool {
	room := &m.account.room
	return room.isContested && room.keptFor == nil && !m.hasTriedForRoom && p.roomsTried < maxRoomsTried
}

// isDueRoom reports whether a job must have its turn although it is at a limit.
func (p *pass) isDueRoom(q *queuedJob) bool {
	m := &p.members[q.member]
	return m.atAccountLimit == q && p.mayGetRoom(m)
}

// keepRoomInAccount takes a job whose turn has ended with some reason. If that is a limit of its account, and nothing
// else would keep the job from starting on empty nodes, the account's later jobs must leave it room.
func (p *pass) keepRoomInAccount(q *queuedJob, demands []*demand, reason job.Reason) {
	m := &p.members[q.member]
	if !isAccountLimit(reason) || !p.mayGetRoom(m) {
		return
	}
	m.hasTriedForRoom = true
	p.roomsTried++
	account := m.account
	otherBounds := &quota{user: m.quota.user, budget: m.quota.budget}
	for _, d := range demands {
		amount := p.leastAmount(*d)
		counter := account.tally.exceeded(d.partition, &amount, 0)
		if counter == nil || otherBounds.refuses(d.partition, d.limit, &amount, 0) != "" {
			continue
		}
		if p.diagnose(d, p.emptyQuota(d)) == Resources {
			account.tally.plan(d.partition, amount, account.room.whenFree(counter, &amount))
			account.room.keptFor = q.job
			account.room.keptUnder = counter
			return
		}
	}
}

// whenFree is the moment by which so many of the account's jobs have ended that an amount fits under a limit.
// If that depends on jobs without time limits, the room is kept from the same moment as a claim.
func (r *accountRoom) whenFree(counter *limitCounter, amount *job.Amount) time.Duration {
	slices.SortFunc(r.holdings, func(a, b holding) int { return cmp.Compare(a.end, b.end) })
	excess := counter.used + counter.name.count(amount) - counter.most
	for i := range r.holdings {
		h := &r.holdings[i]
		excess -= counter.name.count(&h.amount)
		if excess <= 0 && h.end < never {
			return h.end
		}
	}
	return claimStart
}

// mustLeaveRoom reports whether a job could not start now without taking the room that its account keeps for another.
func (p *pass) mustLeaveRoom(j *job.Job, d *demand) bool {
	account := p.members[p.memberOf(j)].account
	if account.room.keptFor == nil || account.room.keptFor == j {
		return false
	}
	return account.tally.exceeded(d.partition, new(p.leastAmount(*d)), d.shortest) != nil
}
