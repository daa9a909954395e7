package sched

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"skerry/job"
)

// The bounds on one pass.
const (
	maxStarts = 512
	maxHolds  = 16 // Reserved starts, apart from those of preemption.
	// maxEffort is in nodes looked at. Jobs that a pass does not reach wait for Priority.
	maxEffort = 200_000
)

// Snapshot is everything that a decision depends on. Both lists are in the order of their ids.
type Snapshot struct {
	Cluster *Cluster
	Running []*job.Job // Every job with a share that is not released.
	Pending []*job.Job
	Ledger  Ledger
}

func findJob(jobs []*job.Job, id job.ID) int {
	if at, found := slices.BinarySearchFunc(jobs, id, func(j *job.Job, id job.ID) int { return cmp.Compare(j.ID, id) }); found {
		return at
	}
	return -1
}

// pending is a waiting job's index, or -1.
func (s *Snapshot) pending(id job.ID) int { return findJob(s.Pending, id) }

// pass is one run through the queue.
type pass struct {
	*timeline
	eviction
	snapshot Snapshot
	plan     Plan

	entries   []entry
	queue     queue
	lines     []line
	users     []user
	userIndex map[uint32]int
	usage     float64        // Everyone's.
	arrays    map[job.ID]int // How many elements of each run.

	backfilling bool
	held        int
	considered  int
	failures    map[string]failure // By kindKey.
	key         key                // The buffer in which keys are made.

	// exhaustive gives every job its turn, with nothing ruled out beforehand. Tests compare the two ways.
	exhaustive bool

	// For Explain.
	stopAt  int           // The index of a job at whose turn to stop.
	planned map[int]Start // If not nil, it gets where each job would run, by its index.
}

// detailed reports whether holds need their CPUs' ids.
func (p *pass) detailed() bool { return p.planned != nil }

// Pass decides which jobs start now, which are preempted, and why the others wait.
func Pass(now time.Time, s Snapshot) Plan {
	if len(s.Pending) == 0 {
		return Plan{}
	}
	p := newPass(now, s)
	p.run()
	workspaces.Put(&workspace{p.entries[:0], p.queue[:0], p.running[:0], p.scratch[:0]})
	return p.plan
}

// workspace is the large slices of a pass, emptied. Making them afresh would take much of its time.
type workspace struct {
	entries []entry
	queue   queue
	running []booking
	scratch []spot
}

var workspaces sync.Pool

func newPass(now time.Time, s Snapshot) *pass {
	p := &pass{timeline: &timeline{Cluster: s.Cluster, now: now}, snapshot: s, stopAt: -1}
	if w, found := workspaces.Get().(*workspace); found {
		p.entries = w.entries
		p.queue = w.queue
		p.running = w.running
		p.scratch = w.scratch
	}
	p.bookRunning(s.Running)
	users := min(len(s.Pending), 32)
	p.users = make([]user, 0, users)
	p.userIndex = make(map[uint32]int, users)
	p.arrays = map[job.ID]int{}
	p.plan.Waits = make([]job.Wait, len(s.Pending))
	for i := range p.reservations {
		p.wakeIn(p.reservations[i].Start.Sub(now))
		p.wakeIn(endOf(&p.reservations[i], now))
	}
	p.findPreemptions()
	p.enter()
	p.countRunning()
	p.rankAll()
	return p
}

func (p *pass) wakeIn(wait time.Duration) {
	if wait > 0 && wait < never && (p.plan.Wake.IsZero() || wait < p.plan.Wake.Sub(p.now)) {
		p.plan.Wake = p.now.Add(wait)
	}
}

func (p *pass) run() {
	for misses := 0; len(p.queue) > 0 && (p.backfills() || !p.backfilling); {
		if len(p.plan.Starts) >= maxStarts || p.effort > maxEffort {
			if len(p.plan.Starts)+len(p.plan.Preempt) > 0 {
				p.plan.Wake = p.now
			}
			return
		}
		r := p.queue.pop()
		switch e := &p.entries[r.entry]; {
		case e.index == p.stopAt:
			return
		case !p.ruledOut(e):
			if p.consider(e) {
				p.advance(r.entry)
			}
		case misses > 32+len(p.queue)/128:
			p.sift()
			misses = 0
		default:
			misses++
		}
	}
}

// advance moves on to an array's next element.
func (p *pass) advance(entry int) {
	e := &p.entries[entry]
	if a := p.snapshot.Pending[e.index].Array; a != nil {
		p.arrays[a.ID]++
	}
	e.left, e.taken = e.left-1, e.taken+1
	if e.left > 0 {
		p.queue.push(p.rank(entry, false))
	}
}

// setReason leaves alone an array whose first waiting element has a reserved start.
func (p *pass) setReason(e *entry, reason job.Reason) {
	if w := &p.plan.Waits[e.index]; w.Nodes == nil {
		w.Reason = reason
	}
}

// demands lists the job's request in each partition that would take it, or says why the first would not.
func (p *pass) demands(j *job.Job) (list []*demand, first *refusal) {
	for _, name := range partitionNames(j) {
		if d, refused := p.demandOf(p.now, j, name); refused == nil {
			list = append(list, d)
		} else if first == nil {
			first = refused
		}
	}
	return list, first
}

// consider gives a job its turn, and reports whether it got room: now, or by preemption.
func (p *pass) consider(e *entry) bool {
	p.considered++
	p.effort += 16 + len(p.nodes)/8
	j := p.snapshot.Pending[e.index]
	q := p.users[e.user].quota
	demands, refused := p.demands(j)
	if len(demands) == 0 {
		p.setReason(e, refused.reason)
		p.remember(e, refused.reason)
		return false
	}
	var limited job.Reason
	var unlimited []*demand
	for _, d := range demands {
		reason := q.refuses(d.partition, e.need, d.shortest)
		if reason == "" {
			var g *grant
			v, spots := p.longestNow(d, d.shortest)
			g, reason = p.within(q, d, v, spots)
			if g != nil {
				p.start(e, d, g, v.to)
				return true
			}
		}
		limited = cmp.Or(limited, reason)
		if reason == "" {
			d.lean = true
			d.widest = false // Room is kept only for what it cannot do without.
			unlimited = append(unlimited, d)
		}
	}
	if len(unlimited) == 0 {
		p.setReason(e, limited)
		p.remember(e, limited)
		return false
	}
	if p.possible && slices.ContainsFunc(unlimited, func(d *demand) bool { return p.makeRoom(e, d) }) {
		return true
	}
	reason := p.wait(e, unlimited)
	p.setReason(e, reason)
	if p.leaving[j.ID] == 0 { // Unlike jobs of its kind, it was not free to preempt.
		p.remember(e, reason)
	}
	p.measure(e, unlimited[0])
	if p.lines[e.line].closed && !p.backfilling {
		p.beginBackfill()
	}
	return false
}

func (p *pass) start(e *entry, d *demand, g *grant, limit time.Duration) {
	if limit < d.limit { // A reservation or --time-min has cut it.
		limit = max(time.Second, limit.Truncate(time.Second))
	}
	start := Start{Job: d.job.ID, Partition: d.partition.Name, TimeLimit: orZero(limit), Allocation: g.shares}
	if a := d.job.Array; a.Shared() {
		start.Index = new(nth(a.Waiting, e.started))
	}
	p.bookGrant(g)
	p.users[e.user].quota.charge(d.partition, g.amount)
	p.plan.Starts = append(p.plan.Starts, start)
	e.started++
	if e.started == d.job.Elements() {
		w := &p.plan.Waits[e.index]
		w.Reason = ""
		w.Start = p.now
		p.note(e, d, g)
	}
}

func nth(set job.Indexes, n int) int {
	for index := range set.All() {
		n--
		if n < 0 {
			return index
		}
	}
	return -1
}

func (p *pass) note(e *entry, d *demand, g *grant) {
	if p.detailed() {
		p.planned[e.index] = Start{Partition: d.partition.Name, Allocation: g.shares}
	}
}

// makeRoom holds room that preemption frees for a job, and reports whether there is any.
func (p *pass) makeRoom(e *entry, d *demand) bool {
	if d.partition.Preemptible {
		return false
	}
	g, victims := p.preempt(d, e.taken >= p.leaving[d.job.ID] && p.served < maxPreemptors)
	q := p.users[e.user].quota
	if g == nil || q.refuses(d.partition, g.amount, d.limit) != "" {
		return false
	}
	for _, j := range victims {
		p.victims[j] = true
		p.plan.Preempt = append(p.plan.Preempt, Preemption{Victim: j.Run(), For: d.job.ID})
	}
	p.served += flag(len(victims) > 0)
	p.promised[d.job.ID] = true
	p.hold(e, d, g, Resources)
	return true
}

// hold books a job's reserved start.
func (p *pass) hold(e *entry, d *demand, g *grant, reason job.Reason) {
	start := g.bookings[0].start
	p.bookGrant(g)
	// At a limit it would lose its reserved start, so its owner's other jobs leave room for it from
	// now on. One that waits out a reservation, perhaps for days, does not stop them meanwhile.
	p.users[e.user].quota.hold(d.partition, g.amount, start*time.Duration(flag(reason != Resources)))
	if w := &p.plan.Waits[e.index]; w.Nodes == nil {
		if start == soon && p.promised[d.job.ID] {
			start = cmp.Or(p.policy.PreemptGrace, defaultGrace)
		}
		w.Reason, w.Start, w.Nodes = reason, p.now.Add(start), g.shares.Nodes()
		p.note(e, d, g)
	}
}

// beginBackfill reorders the queue by cost alone. The first of each other line keeps its place, for its reserved start.
func (p *pass) beginBackfill() {
	p.backfilling = true
	if !p.backfills() {
		return
	}
	for _, r := range p.queue {
		if l := &p.lines[r.line]; !l.closed && (!l.seen || r.before(l.best)) {
			l.best = r
			l.seen = true
		}
	}
	for i, r := range p.queue {
		if l := &p.lines[r.line]; r.tier < tierOrdinary && (l.closed || l.best != r) {
			p.queue[i] = p.rank(r.entry, false)
		}
	}
	p.queue.init()
}
