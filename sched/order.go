package sched

import (
	"math"
	"slices"
	"time"

	"skerry/job"
)

const (
	// overdue is how long a job waits before it goes first, whatever its owner's usage.
	overdue = 48 * time.Hour
	// usagePenalty is how many times dearer a job is for someone who has had the whole cluster.
	usagePenalty = 20
	// leastGuess keeps differences of seconds from outweighing fair share.
	leastGuess = 10 * time.Second
)

// A sweep is many waiting jobs of one user. Guessed run times and age would both
// put it ahead of everyone else for as long as it lasts, so it gets neither.
const (
	sweepSize = 16  // This many waiting jobs are a sweep.
	hugeSweep = 200 // One this large goes by usage alone, even if its owner has had under half of all usage.
	// stalled is how long a sweep must stand still before its age counts again.
	stalled = 30 * time.Minute
	// lookAhead is how long a sweep's running and earlier jobs are taken to run, so that sweeps take turns.
	lookAhead = time.Hour
)

// tier sorts jobs before their cost does.
type tier int64

const (
	tierOverdue  tier = iota // A user's oldest job, once it is overdue.
	tierNewcomer             // The oldest job of a user who has nothing running.
	tierOrdinary
	tierSweep // Ordered by usage alone.
)

// The bounds within which an admin's priority and --nice tell jobs apart.
const (
	maxPriority = 1<<32 - 1
	maxNice     = 1<<24 - 1
)

// overrides is what puts a job ahead of others or behind them, whatever its tier and cost.
type overrides struct {
	priority    int64 // An admin set it, and higher goes first.
	nice        int32 // Lower goes first.
	owed        bool  // Other jobs were preempted for this one, so it goes before all others.
	preemptible bool  // Such jobs take only what others leave.
}

func overridesOf(j *job.Job, preemptible bool) overrides {
	return overrides{
		priority:    min(max(j.Priority, -maxPriority), maxPriority),
		nice:        int32(min(max(j.Request.Nice, -maxNice), maxNice)),
		preemptible: preemptible,
	}
}

func (a overrides) before(b overrides) bool {
	switch {
	case a.owed != b.owed:
		return a.owed
	case a.preemptible != b.preemptible:
		return b.preemptible
	case a.priority != b.priority:
		return a.priority > b.priority
	}
	return a.nice < b.nice
}

// rank is a job's place in the queue. The fields decide in the order in which they stand.
type rank struct {
	overrides overrides
	tier      tier
	cost      float64
	entry     int // Rises with the job's id.
	line      int32
}

func (r rank) before(o rank) bool {
	switch {
	case r.overrides != o.overrides:
		return r.overrides.before(o.overrides)
	case r.tier != o.tier:
		return r.tier < o.tier
	case r.cost != o.cost:
		return r.cost < o.cost
	}
	return r.entry < o.entry
}

// user is what a pass knows of someone with waiting jobs.
type user struct {
	quota     *quota
	usage     float64
	running   float64       // The weight of the running jobs.
	guess     time.Duration // Zero if no job has finished.
	lastStart time.Time
	lastEnd   time.Time

	backlog int // Waiting jobs that could start.
	oldest  int // The entry of the first of them.
	// sweeping is set when the backlog is a sweep that is being served, and heavy if it has had more than its share.
	sweeping, heavy bool
	penalty         float64

	ranked int     // How many of the backlog have been ranked,
	ahead  float64 // and their weight.
}

func (p *pass) userOf(j *job.Job) int {
	at, known := p.userIndex[j.User.UID]
	if known {
		return at
	}
	u := user{quota: p.quotaOf(&j.User), oldest: -1}
	if i, found := p.snapshot.Ledger.find(j.User.UID); found && p.fair() {
		a := p.snapshot.Ledger.Accounts[i]
		u.usage = a.Usage.at(p.now)
		u.lastStart = a.LastStart
		u.lastEnd = a.Usage.At
		for _, run := range a.Recent {
			u.guess += max(run.Elapsed, time.Second) / time.Duration(len(a.Recent))
		}
	}
	p.userIndex[j.User.UID], p.users = len(p.users), append(p.users, u)
	return len(p.users) - 1
}

func (p *pass) fair() bool { return p.policy.Order != EASY && p.policy.Order != FCFS }

// countRunning adds the running jobs to their owners' usage and limits, and to their arrays' counts.
func (p *pass) countRunning() {
	p.usage = p.snapshot.Ledger.Total.at(p.now)
	for _, j := range p.snapshot.Running {
		if !j.State.Active() {
			continue
		}
		if j.Array != nil {
			p.arrays[j.Array.ID]++
		}
		amount := j.Allocation.Total()
		weight := 0.0
		usage := 0.0
		if p.fair() && unbilled(j) {
			weight = p.weight(amount)
			usage = weight * accrued(j.Elapsed(p.now))
			p.usage += usage
		}
		if at, waits := p.userIndex[j.User.UID]; waits {
			u := &p.users[at]
			u.quota.charge(p.partition(j.Partition), amount)
			u.usage, u.running = u.usage+usage, u.running+weight
			if j.Started.After(u.lastStart) {
				u.lastStart = j.Started
			}
		}
	}
}

// rankAll puts the entries that could start in the queue.
func (p *pass) rankAll() {
	p.queue = slices.Grow(p.queue, len(p.entries))
	contenders := 0
	theirUsage := 0.0
	for i := range p.entries {
		e := &p.entries[i]
		if p.barred(e) {
			continue
		}
		u := &p.users[e.user]
		if u.oldest < 0 {
			contenders = contenders + 1
			theirUsage = theirUsage + u.usage
		}
		u.backlog += e.left
		if u.oldest < 0 || e.overrides.before(p.entries[u.oldest].overrides) {
			u.oldest = i
		}
		p.queue = append(p.queue, rank{entry: i})
	}
	for i := range p.users {
		u := &p.users[i]
		u.sweeping = u.backlog >= sweepSize && (u.running > 0 || p.now.Sub(u.lastEnd) < overdue)
		u.heavy = u.sweeping && (u.backlog >= hugeSweep || u.usage > p.usage/2) && u.usage > theirUsage/float64(contenders)
		u.penalty = 1
		if p.usage > 0 {
			u.penalty += usagePenalty * u.usage / p.usage
		}
	}
	for i, r := range p.queue {
		e := &p.entries[r.entry]
		u := &p.users[e.user]
		e.position = u.ranked
		e.ahead = u.ahead
		u.ranked, u.ahead = u.ranked+e.left, u.ahead+float64(e.left)*e.weight
		p.queue[i] = p.rank(r.entry, true)
		p.plan.Waits[e.index].Priority = p.queue[i].priority()
	}
	p.queue.init()
}

// rank works out an entry's place. Only a user's oldest job is promoted, and not while backfilling.
func (p *pass) rank(entry int, promote bool) rank {
	e := &p.entries[entry]
	u := &p.users[e.user]
	r := rank{overrides: e.overrides, entry: entry, line: e.line}
	level := tierOrdinary
	if len(p.leaving)+len(p.owed) > 0 {
		if j := p.snapshot.Pending[e.index]; e.taken < p.leaving[j.ID] || p.owed[j.ID] && !j.Array.Shared() {
			r.overrides.owed = true
		}
	}
	switch {
	case !p.fair():
	case u.heavy || u.backlog >= hugeSweep && e.position+e.taken >= sweepSize:
		ahead := u.running + e.ahead + float64(e.taken)*e.weight
		level, r.cost = tierSweep, u.usage+ahead*lookAhead.Seconds()
	case p.policy.Order == FairAge:
		r.cost = u.penalty * overdue.Seconds() / (1 + p.waited(e).Hours()/24)
	default:
		r.cost = u.penalty * u.runTime(e.limit).Seconds()
	}
	if promote && p.fair() && entry == u.oldest && e.taken == 0 {
		if waited := p.waited(e); waited >= overdue && (!u.sweeping || p.passedOver(u)) {
			level = tierOverdue
			r.cost = 1e12 / waited.Seconds()
		} else if waited < overdue {
			p.wakeIn(overdue - waited)
		}
		if level == tierOrdinary && u.running == 0 {
			level = tierNewcomer
		}
	}
	r.tier = level
	return r
}

// passedOver reports whether a sweep has stood still for a while, as someone with no sweep started a job.
// Only then does its age count: otherwise an old sweep would be ahead of everyone until its last job.
func (p *pass) passedOver(u *user) bool {
	if min(p.now.Sub(u.lastStart), p.now.Sub(u.lastEnd)) < stalled {
		return false
	}
	overtook := func(uid uint32, start time.Time) bool {
		at, waits := p.userIndex[uid]
		return start.After(u.lastStart) && (!waits || !p.users[at].sweeping)
	}
	return slices.ContainsFunc(p.snapshot.Running, func(j *job.Job) bool { return overtook(j.User.UID, j.Started) }) ||
		slices.ContainsFunc(p.snapshot.Ledger.Accounts, func(a *Account) bool { return overtook(a.UID, a.LastStart) })
}

func (p *pass) backfills() bool { return p.policy.Order != FCFS }

func (p *pass) waited(e *entry) time.Duration {
	return max(0, p.now.Sub(waitingSince(p.snapshot.Pending[e.index])))
}

// runTime guesses how long the user's next job will run. It decides only the order, never a promise.
func (u *user) runTime(limit time.Duration) time.Duration {
	if u.guess == 0 {
		return max(leastGuess, orZero(limit))
	}
	return max(leastGuess, min(u.guess, limit))
}

// priority shows a rank as Slurm does, with higher going first. Jobs that tie go by id.
func (r rank) priority() int64 {
	const band = 1_000_000
	byCost := int64(math.Float64bits(1+r.cost)-math.Float64bits(1)) >> 38 // About the logarithm.
	n := (5-int64(r.tier))*band - 1 - min(byCost, band-1)
	if nice := int64(r.overrides.nice); nice > 0 {
		n = max(10, band-nice)
	} else if nice < 0 {
		n = min(10*band-1, 5*band-nice)
	}
	if set := r.overrides.priority; set > 0 {
		n = min(maxPriority-1, 10*band+set)
	} else if set < 0 {
		n = 1
	}
	if r.overrides.preemptible {
		n = max(1, n/100)
	}
	return n
}
