package leader

// A decision is made on the state as it is, and takes effect only when its entry is applied. Two decisions that are
// on their way at once could each break the rule that the other checked: two reservations could take one node.
// So decisions take turns, in the order of their arrival, as at a lock for readers and writers.

import "time"

// turnMode is what a decision needs of the decisions around it.
type turnMode int

const (
	// shared is for a decision that no other shared one can make wrong, such as most submissions.
	shared turnMode = iota
	// exclusive waits until every earlier decision is applied, and keeps later ones back until it is.
	exclusive
)

// turns is the decisions that wait, and how far the log has got with those that were made.
type turns struct {
	queue []turn
	// running is set within runTurns, since a decision may queue another.
	running bool
	// kept is set while a decision works without the lock.
	kept bool

	// proposed counts the entries of the term, and settled counts those of them whose fate is known.
	proposed uint64
	settled  uint64
	// lastDecision is what proposed was after the latest decision, and lastExclusive after the latest exclusive one.
	lastDecision  uint64
	lastExclusive uint64
}

// turn is a decision that waits.
type turn struct {
	// mode is asked when the turn comes, since the answer may depend on the state.
	mode   func() turnMode
	decide func(now time.Time)
}

func always(mode turnMode) func() turnMode { return func() turnMode { return mode } }

// inTurn calls decide when its turn has come. The turn lasts until the entries that it proposes are applied.
func (c *Core) inTurn(now time.Time, mode func() turnMode, decide func(now time.Time)) {
	c.turns.queue = append(c.turns.queue, turn{mode, decide})
	c.runTurns(now)
}

// runTurns makes the decisions at the head of the queue, until one has to wait for entries to be applied.
func (c *Core) runTurns(now time.Time) {
	t := &c.turns
	if t.running {
		return
	}
	t.running = true
	defer func() { t.running = false }()
	for len(t.queue) > 0 && !t.kept && t.settled >= t.lastExclusive {
		next := t.queue[0]
		mode := next.mode()
		if mode == exclusive && t.settled < t.lastDecision {
			return
		}
		t.queue[0] = turn{} // Otherwise the array would keep the call alive.
		t.queue = t.queue[1:]
		before := t.proposed
		next.decide(now)
		if t.proposed == before {
			continue
		}
		t.lastDecision = t.proposed
		if mode == exclusive {
			t.lastExclusive = t.proposed
		}
	}
}

// keepTurn lets an exclusive decision do its slow part without the lock, on what never changes. The function that
// work returns then ends the decision with the lock. No other decision is made in between.
func (c *Core) keepTurn(call *activeCall, work func() (finish func(now time.Time))) {
	t := &c.turns
	t.kept = true
	// Every other decision waits for this one, so it must never be queued behind reads, nor dropped.
	call.WithoutLock(func() func(time.Time) {
		finish := work()
		return func(now time.Time) {
			before := t.proposed
			finish(now)
			if t.proposed != before {
				t.lastDecision = t.proposed
				t.lastExclusive = t.proposed
			}
			t.kept = false
			c.runTurns(now)
		}
	})
}
