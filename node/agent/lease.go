package agent

import (
	"slices"
	"time"

	"skerry/node/protocol"
)

// lease is the leader's promise not to rerun this node's leased jobs elsewhere before a certain time.
// The supervisor kills those jobs when it ends, so that a node which is cut off never runs one beside its rerun.
type lease struct {
	end time.Duration
	// askedAt is when a renewal was last asked for, or zero if none ever was.
	askedAt time.Duration
}

func (l lease) left(now time.Duration) time.Duration { return l.end - now }

// askForLease adds a request to the report, so that four fifths of a lease stay in hand while any run needs one.
func (c *Core) askForLease(now time.Duration, report *protocol.NodeReport) {
	fresh := c.lease.left(now) > c.settings.Lease*4/5
	justAsked := c.lease.askedAt != 0 && now-c.lease.askedAt < protocol.ResendAfter
	if fresh || justAsked || !c.needsLease() {
		return
	}
	c.lease.askedAt = max(now, 1) // A zero would not ask.
	report.Lease = c.lease.askedAt
}

func (c *Core) needsLease() bool {
	for _, runs := range c.runs {
		if slices.ContainsFunc(runs, (*run).leased) {
			return true
		}
	}
	return false
}

// renewLease takes a grant. It counts the lease from when it was asked for, so that no delay can lengthen it.
func (c *Core) renewLease(now, askedAt time.Duration) {
	c.lease.end = max(c.lease.end, askedAt+c.settings.Lease)
	left := c.lease.left(now)
	if left <= 0 {
		return
	}
	for _, r := range c.allRuns() {
		if r.leased() && r.started && !r.stray {
			c.driver.Renew(r.id, left)
		}
		c.reconcile(now, r) // It may have been waiting for a lease.
	}
}
