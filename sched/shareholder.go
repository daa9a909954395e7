package sched

// Once a cluster declares accounts, they decide whose job is next. The turn goes to the account that holds least beside
// its due, and there to the member who does. A user in no account stands among the accounts, with one share.
// The order of order.go then decides only among one member's jobs.
//
// What a shareholder holds changes with each start, so each member's jobs have a lane of the queue to themselves,
// and the next job is the best of the lanes' first.

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

const (
	// maxCorrection bounds how far past usage moves a standing. So a busy account that had the cluster to itself for
	// weeks gets less than its due until the others have caught up, but is not shut out. A half is the least with which
	// an account whose due is under one job can be made to skip a turn.
	maxCorrection = 0.5
	// correctionTime is the lead that would move a standing by one. It keeps seconds of usage from deciding on hours.
	correctionTime = time.Minute
)

// shareholder is an account or a member during a pass. Its amounts are weights, in CPUs.
type shareholder struct {
	shares float64
	usage  float64
	// held is what its running jobs have, and what the pass has given or promised it so far.
	held float64

	// due is its part of the cluster, among those who have jobs in the queue. It is zero if it has none there.
	due float64
	// lead is how many seconds it could have had its due for, with the usage by which it is ahead of its peers.
	lead float64
}

// standing is about 1 for a shareholder that has its due. Lower goes first.
func (s *shareholder) standing() float64 {
	return s.held/s.due + min(max(s.lead/correctionTime.Seconds(), -maxCorrection), maxCorrection)
}

func compareShareholders(a, b *shareholder) int {
	if a == b {
		return 0
	}
	return cmp.Or(cmp.Compare(a.standing(), b.standing()), cmp.Compare(a.lead, b.lead), cmp.Compare(b.due, a.due))
}

// divide gives peers their dues of a whole, and their leads over each other.
func divide(whole float64, peers []*shareholder) {
	var shares, usage float64
	for _, s := range peers {
		shares += s.shares
		usage += s.usage
	}
	for _, s := range peers {
		fraction := s.shares / shares
		s.due = whole * fraction
		s.lead = (s.usage - usage*fraction) / s.due
	}
}

// member is one user's waiting jobs in one account, or in none.
type member struct {
	user    int // It is an index into pass.users.
	account *accountUse
	quota   *quota
	shareholder

	// atAccountLimit is the oldest job that waits for a limit of the account, or nil. See account_room.go.
	atAccountLimit  *queuedJob
	hasTriedForRoom bool
}

// accountUse is what a pass knows of an account. Each user in no account has one whose Account is nil.
type accountUse struct {
	*Account
	tally  *tally
	room   accountRoom
	budget *BudgetUse
	shareholder
}

type memberKey struct {
	uid     uint32
	account *Account
}

// memberOf finds or adds the member that a waiting job belongs to, and returns the index in p.members.
func (p *pass) memberOf(j *job.Job) int {
	key := memberKey{uid: j.User.UID, account: p.accountOf(j)}
	if index, known := p.memberIndex[key]; known {
		return index
	}
	m := member{user: p.userOf(j), account: p.useOf(key.account)}
	m.shares = 1
	m.usage = p.snapshot.Ledger.usageOf(key.uid, key.account.name(), p.now)
	if key.account == nil {
		m.account.usage = m.usage
	}
	if p.hasLimits {
		m.quota = &quota{user: p.users[m.user].tally, account: m.account.tally, budget: m.account.budget}
	}
	p.memberIndex[key] = len(p.members)
	p.members = append(p.members, m)
	return len(p.members) - 1
}

// useOf finds or adds what the pass knows of an account. For nil it makes a new one.
func (p *pass) useOf(account *Account) *accountUse {
	if use := p.accountUses[account]; use != nil {
		return use
	}
	use := &accountUse{Account: account, shareholder: shareholder{shares: 1}}
	if account == nil {
		return use
	}
	use.shares = float64(max(1, account.Shares))
	use.tally = p.newAccountTally(account)
	use.budget = newBudgetUse(p.now, account, p.snapshot.Ledger)
	if use.budget != nil {
		p.wakeIn(use.budget.End.Sub(p.now))
	}
	p.accountUses[account] = use
	return use
}

// countUsageOfAccounts adds the ledger to the accounts that have waiting jobs.
func (p *pass) countUsageOfAccounts() {
	if len(p.accountUses) == 0 {
		return
	}
	for _, user := range p.snapshot.Ledger.Users {
		for _, part := range user.ByAccount {
			if use := p.accountUses[p.accounts.byName[part.Account]]; use != nil {
				use.usage += part.Usage.at(p.now)
			}
		}
	}
}

// countForAccount adds a running job to its account and its member, as far as those have waiting jobs.
func (p *pass) countForAccount(j *job.Job, held *job.Amount, weight, usage float64) {
	account := p.accounts.byName[j.Request.Account]
	use := p.accountUses[account]
	if index, known := p.memberIndex[memberKey{uid: j.User.UID, account: account}]; known {
		m := &p.members[index]
		m.held += weight
		m.usage += usage
		use = m.account
	}
	if use == nil {
		return
	}
	use.held += weight
	use.usage += usage
	use.tally.charge(cmp.Or(p.partition(j.Partition), p.defaultPartition), held)
	use.noteHolding(held, expectedEnd(p.now, j))
	use.budget.countRunning(p.now, j)
}

// countGrant adds what a job has got, now or for later, to its account and its member.
func (p *pass) countGrant(q *queuedJob, g *grant) {
	if p.goesByAccounts() {
		weight := p.weight(&g.amount)
		p.members[q.member].held += weight
		p.members[q.member].account.held += weight
		p.queue.forgetLaneOrder()
	}
}

func (c *Cluster) goesByAccounts() bool {
	return len(c.accounts.all) > 0 && c.policy.Order.usesFairShare()
}

// laneOf is the lane of the queue for a job. Unless the pass goes by accounts, there is only one.
func (p *pass) laneOf(q *queuedJob) int {
	if p.goesByAccounts() {
		return q.member
	}
	return 0
}

// divideCluster gives their dues to the accounts and the members that have jobs in the queue.
func (p *pass) divideCluster() {
	var accounts []*shareholder
	members := map[*shareholder][]*shareholder{}
	for _, lane := range p.queue.appendBusyLanes(nil) {
		m := &p.members[lane]
		account := &m.account.shareholder
		if members[account] == nil {
			accounts = append(accounts, account)
		}
		members[account] = append(members[account], &m.shareholder)
	}
	divide(float64(max(1, p.total.CPUs)), accounts)
	for _, account := range accounts {
		divide(account.due, members[account])
	}
}

// compare tells which of two positions goes first, in whichever lanes they are.
func (p *pass) compare(a, b *position) int {
	first := &p.members[p.jobs[a.job].member]
	second := &p.members[p.jobs[b.job].member]
	if p.goesByAccounts() && first != second && a.overrides == b.overrides {
		// Age must not take an account past its due, so an overdue job goes before others' only while it has no lead.
		mayOvertake := func(at *position, m *member) bool { return at.tier == tierOverdue && m.account.lead <= 0 }
		order := cmp.Or(
			trueFirst(mayOvertake(a, first), mayOvertake(b, second)),
			compareShareholders(&first.account.shareholder, &second.account.shareholder),
			trueFirst(a.tier == tierOverdue, b.tier == tierOverdue),
			compareShareholders(&first.shareholder, &second.shareholder),
		)
		if order != 0 {
			return order
		}
	}
	return trueFirst(a.before(b), b.before(a))
}

// popNext takes the job whose turn it is out of the queue, and returns its index in p.jobs.
func (p *pass) popNext() int {
	queue := &p.queue
	if len(queue.lanes) == 1 {
		return queue.pop(0).job
	}
	if len(queue.laneOrder) == 0 {
		p.orderLanes()
	}
	best := queue.laneOrder[0]
	next := queue.pop(best)
	if len(queue.lanes[best]) == 0 {
		last := len(queue.laneOrder) - 1
		queue.laneOrder[0] = queue.laneOrder[last]
		queue.laneOrder = queue.laneOrder[:last]
	}
	siftDown(queue.laneOrder, 0, p.laneGoesFirst)
	return next.job
}

// orderLanes makes a heap of the busy lanes. Most turns give nothing to anyone, so it lasts for many.
func (p *pass) orderLanes() {
	order := p.queue.appendBusyLanes(p.queue.laneOrder)
	for i := len(order)/2 - 1; i >= 0; i-- {
		siftDown(order, i, p.laneGoesFirst)
	}
	p.queue.laneOrder = order
	p.effort += len(p.queue.lanes) / 16
}

func (p *pass) laneGoesFirst(a, b *int) bool {
	return p.compare(&p.queue.lanes[*a][0], &p.queue.lanes[*b][0]) < 0
}

// rankLanes tells, for each lane, how many others come after it as things stand.
func (p *pass) rankLanes() (lanesBehind []int) {
	lastFirst := func(a, b int) int { return p.compare(&p.queue.lanes[b][0], &p.queue.lanes[a][0]) }
	lanesBehind = make([]int, len(p.queue.lanes))
	for behind, lane := range slices.SortedFunc(slices.Values(p.queue.appendBusyLanes(nil)), lastFirst) {
		lanesBehind[lane] = behind
	}
	return lanesBehind
}
