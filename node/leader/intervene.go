package leader

// This file is for a program that embeds the daemon, as the sandbox does. No call leads here.

import (
	"time"

	"skerry/node/state"
)

// Propose appends an entry to the log, if this node leads. The caller must watch the state for its effect.
func (c *Candidate) Propose(entry state.Entry) {
	c.ifLeading(func(now time.Time, core *Core) { core.propose(now, entry, nil) })
}

// ExpireNode takes a node for one that has been silent for the whole of its timeout, if this node leads. It reports
// whether the loss of that node has been committed, so the caller repeats it until then.
func (c *Candidate) ExpireNode(name string) (isLost bool) {
	c.ifLeading(func(now time.Time, core *Core) {
		core.sessionOf(now, name).lastHeard = now.Add(-core.state.Settings.NodeTimeout - silentAfter)
		core.checkSessions(now)
		n := core.state.Node(name)
		isLost = n == nil || n.Lost != nil
	})
	return isLost
}

func (c *Candidate) ifLeading(change func(now time.Time, core *Core)) {
	d := c.current.Load()
	if d == nil {
		return
	}
	d.update(func(now time.Time) {
		if d.core.began {
			change(now, d.core)
		}
	})
}
