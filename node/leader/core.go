package leader

import (
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/state"
)

// Driver is all that a Core acts on. No method may block, or call the Core before it has returned.
type Driver interface {
	// Propose appends an entry to the log. [Core.Applied] must later be called with the same callback, for each
	// entry in the order of their proposal.
	Propose(entry *state.Entry, then OnApplied)
	// Send publishes a message to a node. It may lose the message.
	Send(node string, message *protocol.Assignments)
	// JobChanged is told of each committed change to a job, for mail and for the daemon's log.
	JobChanged(change state.Change)
	// RemoveNodes takes deleted nodes out of raft's configuration.
	RemoveNodes(names []string)
	// CheckDiskSpace returns an error if the voters' disks are so full that the rest must be kept for cancels and
	// the ends of jobs.
	CheckDiskSpace() error
	// Votes and ExpectReboots are those of the consensus.Term.
	Votes() consensus.Votes
	ExpectReboots(consensus.Reboots)
}

// OnApplied is what to do once an entry has been applied. The effects are nil if the entry's fate is unknown, as
// when the term has ended.
type OnApplied func(now time.Time, effects *state.Effects)

// Identity is who leads, and with what to found a cluster if there is none yet.
type Identity struct {
	Name string
	// Epoch rises with each recovery from a lost majority.
	Epoch uint64
	// Alone is set in a cluster of one, whose settings always come from its file.
	Alone bool
	// Format is the newest that this node reads and writes.
	Format int
	// Settings is this node's config file.
	Settings *config.Settings
}

// Core is one term's decisions. It is not safe for concurrent use, nor while an entry is being applied to its state.
// Its times must carry monotonic readings, as those of time.Now do, since silence is measured by them.
type Core struct {
	self     Identity
	state    *state.State
	driver   Driver
	handlers map[string]handler

	// began is set once the term's first entry has been applied. Only then is the state known to be up to date.
	began bool
	// leadAudited is set once the entry that names this leader has been proposed.
	leadAudited bool
	// earlyHellos and earlyCalls came before the leader could answer them.
	earlyHellos []*protocol.NodeReport
	earlyCalls  []func(time.Time)

	// fullSettings is this node's file, while the log's format has kept a part of it from coming into force.
	fullSettings *config.Settings

	// clockShifts counts the jumps of the clock that the state has yet to follow. Until then jobs' ages are wrong.
	clockShifts int
	// proposing names the entries of proposeOnce that have not been applied yet.
	proposing   map[string]bool
	turns       turns
	planner     planner
	queueBounds queueBounds
	staging     staging
	reboots     reboots
	lastSweep   time.Time
	counters    api.Counters

	sessions map[string]*session // These are by the node's name.
	// unflushed names the nodes that may have assignments to be sent.
	unflushed map[string]struct{}
	// bulkSessions is those that wait for a turn to be sent something bulky, or are having one.
	bulkSessions map[string]*session
	// settingsChanged says that any node's settings may have to be sent again.
	settingsChanged bool
	directSignals   directSignals

	polls longPolls
	links signInLinks
	// creatingStep marks the jobs that have a new step on its way through the log.
	creatingStep map[job.ID]bool
	// lastBlocked is the last step that had to wait. It spares planning the thousand like it that a loop has started.
	lastBlocked stepInputs
}

// NewCore begins a term. The clock is ahead of the last leader's by clockOffset, if that is known.
func NewCore(now time.Time, self Identity, s *state.State, driver Driver, clockOffset time.Duration) *Core {
	c := &Core{
		self:         self,
		state:        s,
		driver:       driver,
		handlers:     newHandlers(),
		proposing:    map[string]bool{},
		sessions:     map[string]*session{},
		unflushed:    map[string]struct{}{},
		bulkSessions: map[string]*session{},
		queueBounds:  newQueueBounds(),
		counters:     api.Counters{Since: now},
		staging:      staging{byCall: map[string]*stagedCall{}},
		polls:        newLongPolls(),
		links:        signInLinks{},
		creatingStep: map[job.ID]bool{},
	}
	c.shiftClock(now, clockOffset)
	c.holdAfterRecovery(now)
	c.keepFullSettings()
	began := &state.Began{Epoch: self.Epoch, Alone: self.Alone, Settings: self.Settings}
	c.propose(now, state.Entry{Began: began}, c.begin)
	return c
}

// begin runs when the term's first entry has been applied.
func (c *Core) begin(now time.Time, effects *state.Effects) {
	if effects == nil {
		return // The term is over.
	}
	c.began = true
	c.planner.nodesChanged()
	for _, n := range c.state.Nodes() {
		c.sessionOf(now, n.Name) // Silence counts anew from each election.
	}
	for _, report := range c.earlyHellos {
		c.Report(now, report)
	}
	c.earlyHellos = nil
}

// propose stamps an entry and appends it to the log. The callback may be nil.
func (c *Core) propose(now time.Time, entry state.Entry, then OnApplied) {
	entry.Format = c.state.Format
	entry.At = now
	c.turns.proposed++
	c.driver.Propose(c.inLogFormat(&entry), then)
}

// proposeOnce proposes an entry unless one with that key is still on its way. It is for what a timer or a heartbeat
// would find again and again until the entry is applied.
func (c *Core) proposeOnce(now time.Time, key string, entry state.Entry) {
	if c.proposing[key] {
		return
	}
	c.proposing[key] = true
	c.propose(now, entry, func(time.Time, *state.Effects) { delete(c.proposing, key) })
}

// Applied acts on the effects of a proposed entry, and calls its callback. The state may be further on by now.
func (c *Core) Applied(now time.Time, then OnApplied, effects *state.Effects) {
	if effects != nil {
		c.handleEffects(now, effects)
	}
	if then != nil {
		then(now, effects)
	}
	c.turns.settled++
	c.queueBounds.settle(c.turns.settled)
	c.runTurns(now)
	if c.began {
		c.auditLead(now)
		c.upgradeFormat(now)
		c.releaseEarlyCalls(now)
	}
}

func (c *Core) handleEffects(now time.Time, effects *state.Effects) {
	if effects.Cluster {
		c.planner.nodesChanged()
		c.settingsChanged = true
		c.reboots.listed = false
	}
	for _, change := range effects.Changes {
		j := change.New
		if j == nil {
			continue // An ended job has left the state.
		}
		for _, node := range state.Involved(change.Old) {
			c.markDirty(node, j.ID)
		}
		for _, node := range state.Involved(j) {
			c.markDirty(node, j.ID)
		}
		if affectsPlan(change) {
			c.planner.jobsChanged()
		}
		c.polls.retry(now, j.ID)
		if j.Array != nil && j.Array.ID != j.ID {
			c.polls.retry(now, j.Array.ID)
		}
		countChange(&c.counters, change)
		c.driver.JobChanged(change)
	}
}

// affectsPlan is false for a change within a running job, such as a new step, which no other job could notice.
func affectsPlan(change state.Change) bool {
	if change.Old == nil {
		return true
	}
	stillRunning := change.Old.State == job.Running && change.New.State == job.Running
	return !stillRunning || change.Old.TimeLimit != change.New.TimeLimit
}
