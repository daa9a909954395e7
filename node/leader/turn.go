package leader

import "time"

// A decision is made on the state as it is, and takes effect only when its entry is applied. Two decisions
// that are on their way at once could each break the rule that the other checked. So they take turns, as at
// a lock for readers and writers, in the order of their arrival.

// access is what a decision needs of the decisions around it.
type access int

const (
	// shared is for a decision that no other shared one can make wrong, such as most submissions.
	shared access = iota
	// exclusive waits until every earlier decision is applied, and keeps later ones back until it is.
	exclusive
)

// turns is the decisions that wait, and how far the log has got with those that were made.
type turns struct {
	queue    []turn
	deciding bool
	// These count the entries of the term: all so far, those whose fate is known, and up to
	// the last of any decision and of an exclusive one.
	proposed, settled, lastDecision, lastExclusive uint64
}

type turn struct {
	access func() access // Asked when the turn comes, since the answer may depend on the state.
	decide func(now time.Time)
}

func always(a access) func() access { return func() access { return a } }

// inTurn calls decide when its turn has come. The turn lasts until the entries that it commits are applied.
func (l *Core) inTurn(now time.Time, access func() access, decide func(now time.Time)) {
	l.turns.queue = append(l.turns.queue, turn{access, decide})
	l.takeTurns(now)
}

func (l *Core) takeTurns(now time.Time) {
	t := &l.turns
	if t.deciding {
		return
	}
	t.deciding = true
	for len(t.queue) > 0 && t.settled >= t.lastExclusive {
		next := t.queue[0]
		access := next.access()
		if access == exclusive && t.settled < t.lastDecision {
			break
		}
		t.queue[0] = turn{}
		t.queue = t.queue[1:]
		before := t.proposed
		next.decide(now)
		if t.proposed > before {
			t.lastDecision = t.proposed
		}
		if t.proposed > before && access == exclusive {
			t.lastExclusive = t.proposed
		}
	}
	t.deciding = false
}
