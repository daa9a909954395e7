// Package leader turns users' calls and nodes' reports into events, and the committed state into orders.
//
// [Core] decides. It takes the time and each message as arguments and acts only
// through its [Driver], so a seeded simulation can drive it. [Replica] and [Candidate]
// put it to work on a real log and hub. All that Core keeps is soft: a new leader
// starts from the state and hears the rest from the nodes.
package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
)

// Driver is what Core acts on. No method may block or call back at once.
type Driver interface {
	// Commit appends to the log. The result comes to [Core.Committed] with the same ticket, in order.
	Commit(entry *state.Entry, ticket Ticket)
	Send(node string, orders *protocol.Assignments)
	// Changed is told of each committed change to a job, for mail.
	Changed(change state.Change)
	// Remove takes deleted nodes out of the voters.
	Remove(nodes []string)
	// LowOnRoom says why the log's room must be kept for cancels and jobs' ends, if it must.
	LowOnRoom() error
}

// Ticket is what to do when an entry has been applied. Effects is nil if its fate is unknown.
type Ticket func(now time.Time, effects *state.Effects)

// Identity is who leads, and with what to found a cluster.
type Identity struct {
	Name     string
	Epoch    uint64
	Alone    bool
	Format   int
	Settings *config.Settings
}

// Core is one term's decisions. It is not safe for concurrent use, nor while its State is being changed.
// Its times must carry monotonic readings, as those of time.Now do: silence is measured by them.
type Core struct {
	self     Identity
	state    *state.State
	world    Driver
	handlers map[string]handler
	began    bool
	// shifting counts the clock's jumps that the state has yet to follow. Until then the ages of jobs are wrong.
	shifting int

	links  map[string]*link
	unsent map[string]struct{} // The links that may have orders to send.
	// setupsStale says that any node's settings may have changed.
	setupsStale   bool
	signalsSent   uint64
	directSignals []directSignal
	turns         turns

	// What came before the leader could answer.
	greetings []*protocol.NodeReport
	early     []func(time.Time)

	waiting map[job.ID][]*waiter
	held    map[string]job.ID // Where each waiter is, by its call.
	// stepping marks the jobs that have a step on its way through the log.
	stepping map[job.ID]bool
	// blocked is the last step that had to wait, which spares planning the thousand like it that a loop has started.
	blocked stepTrial
	planner planner
	// chores marks the housekeeping entries that are in the log, so that none goes twice.
	chores    map[string]bool
	lastSweep time.Time
}

// NewCore begins a term. The clock has moved by shift since the last leader's, if that is known.
func NewCore(now time.Time, self Identity, s *state.State, world Driver, shift time.Duration) *Core {
	l := &Core{
		self: self, state: s, world: world, handlers: handlers(),
		links: map[string]*link{}, unsent: map[string]struct{}{}, waiting: map[job.ID][]*waiter{},
		held: map[string]job.ID{}, stepping: map[job.ID]bool{}, chores: map[string]bool{},
	}
	l.shiftClock(now, shift)
	l.holdAfterRecovery(now)
	l.begin(now)
	return l
}

func (l *Core) begin(now time.Time) {
	began := &state.Began{Epoch: l.self.Epoch, Alone: l.self.Alone, Settings: l.self.Settings}
	l.commit(now, state.Entry{Began: began}, func(now time.Time, effects *state.Effects) {
		if effects == nil {
			return // The term is over.
		}
		l.began = true
		l.planner.touch(true)
		for _, n := range l.state.Nodes() {
			l.link(now, n.Name) // Silence counts anew from each election.
		}
		for _, r := range l.greetings {
			l.Report(now, r)
		}
		l.greetings = nil
	})
}

// shiftClock keeps the ages of jobs right when the leader's wall clock has jumped.
func (l *Core) shiftClock(now time.Time, by time.Duration) {
	if by != 0 {
		l.shifting++
		l.commit(now, state.Entry{ClockAdopted: &state.Clock{Node: l.self.Name, Ahead: by}}, func(time.Time, *state.Effects) { l.shifting-- })
	}
}

func (l *Core) commit(now time.Time, e state.Entry, then Ticket) {
	e.Format = l.state.Format
	e.At = now
	l.turns.proposed++
	l.world.Commit(l.inLogFormat(&e), then)
}

// chore commits an entry unless one of that name is still on its way.
func (l *Core) chore(now time.Time, name string, e state.Entry) {
	if !l.chores[name] {
		l.chores[name] = true
		l.commit(now, e, func(time.Time, *state.Effects) { delete(l.chores, name) })
	}
}

// Committed acts on an applied entry. The state may be further on by now.
func (l *Core) Committed(now time.Time, ticket Ticket, effects *state.Effects) {
	if effects != nil {
		l.follow(now, effects)
	}
	if ticket != nil {
		ticket(now, effects)
	}
	l.turns.settled++
	l.takeTurns(now)
	if l.began {
		l.upgradeFormat(now)
		l.releaseEarly(now)
	}
}

func (l *Core) follow(now time.Time, effects *state.Effects) {
	if effects.Cluster {
		l.planner.touch(true)
		l.setupsStale = true
	}
	for _, change := range effects.Changes {
		j := change.New
		if j == nil {
			continue
		}
		for _, node := range state.Involved(change.Old) {
			l.markDirty(node, j.ID)
		}
		for _, node := range state.Involved(j) {
			l.markDirty(node, j.ID)
		}
		if old := change.Old; old == nil || j.State != job.Running || old.State != job.Running || j.TimeLimit != old.TimeLimit {
			l.planner.touch(false)
		}
		l.wake(now, j.ID)
		if j.Array != nil && j.Array.ID != j.ID {
			l.wake(now, j.Array.ID)
		}
		l.world.Changed(change)
	}
}

// maxEarly bounds what waits for a term to begin. The sender of anything more repeats it.
const maxEarly = 10_000

// ready reports whether calls can be answered. A new cluster must know at least its own node,
// and no call should meet the rules of an older format than is needed.
func (l *Core) ready() bool { return l.began && l.state.Node(l.self.Name) != nil && !l.upgradeDue() }

func (l *Core) releaseEarly(now time.Time) {
	if early := l.early; len(early) > 0 && l.ready() {
		l.early = nil
		for _, call := range early {
			call(now)
		}
	}
}

// sweepEvery is how often ended jobs and reservations are cleared away.
const sweepEvery = 2 * time.Second

// TickEvery is how often Tick must be called.
const TickEvery = 200 * time.Millisecond

// Tick does what time alone calls for.
func (l *Core) Tick(now time.Time) {
	if !l.began {
		return
	}
	l.tickLinks(now)
	l.tickWaiters(now)
	l.watchRoom(now)
	l.settleDirectSignals(now)
	if now.Sub(l.lastSweep) < sweepEvery {
		return
	}
	l.lastSweep = now
	l.forgetEnded(now)
	l.dropEndedReservations(now)
	l.stopJobsPastDeadline(now)
}

// stopJobsPastDeadline takes a turn, since a start or a new deadline may be on its way.
func (l *Core) stopJobsPastDeadline(now time.Time) {
	if !slices.ContainsFunc(l.state.Pending(), func(j *job.Job) bool { return sched.MissesDeadline(now, j) }) {
		return
	}
	l.inTurn(now, always(exclusive), func(now time.Time) {
		for _, j := range l.state.Pending() {
			if sched.MissesDeadline(now, j) {
				l.commit(now, state.Entry{Stopped: &state.Stop{Run: j.Run(), Cause: job.Cause{Kind: job.ByDeadline}}}, nil)
			}
		}
	})
}

// maxEnded bounds the ended jobs in memory. Past it, the oldest leave early; history has them.
const maxEnded = 20_000

func (l *Core) forgetEnded(now time.Time) {
	var old []job.ID
	ended := l.state.Ended()
	for i, j := range ended {
		if len(ended)-i > maxEnded || now.Sub(j.Ended).Abs() > l.state.Settings.KeepEnded {
			old = append(old, j.ID)
		}
	}
	if len(old) > 0 {
		l.chore(now, "forget", state.Entry{Forgotten: old})
	}
}

func (l *Core) caller(c *protocol.Call) state.Caller {
	return state.Caller{UID: c.User.UID, Name: c.User.Name, Admin: c.Root || c.User.InAny(l.state.Settings.Admins)}
}

func (l *Core) snapshot() sched.Snapshot {
	return sched.Snapshot{Cluster: l.cluster(), Running: l.state.Booked(), Pending: l.state.Pending(), Ledger: l.state.Ledger}
}

func invalid(format string, args ...any) *api.Error { return api.Errorf(api.Invalid, format, args...) }
