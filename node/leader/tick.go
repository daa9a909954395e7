package leader

// This file is what the leader does because time has passed.

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/state"
	"skerry/sched"
)

const (
	// TickEvery is how often [Core.Tick] must be called.
	TickEvery = 200 * time.Millisecond
	// sweepEvery is how often ended jobs and reservations are cleared away.
	sweepEvery = 2 * time.Second
	// maxEnded bounds the ended jobs in memory. Past it the oldest leave early, and history has them.
	maxEnded = 20_000
)

// Tick notices silent nodes, calls that have waited long enough, and jobs and reservations whose time is up.
func (c *Core) Tick(now time.Time) {
	if !c.began {
		return
	}
	c.checkSessions(now)
	c.polls.expire(now)
	c.watchDiskSpace(now)
	c.settleDirectSignals(now)
	if now.Sub(c.lastSweep) < sweepEvery {
		return
	}
	c.lastSweep = now
	c.forgetEnded(now)
	c.dropEndedReservations(now)
	c.stopJobsPastDeadline(now)
}

// forgetEnded takes out of the state the jobs that ended longer ago than the settings keep them.
func (c *Core) forgetEnded(now time.Time) {
	var expired []job.ID
	ended := c.state.Ended()
	for i, j := range ended {
		tooMany := len(ended)-i > maxEnded
		// An end far in the future comes from a clock that was wrong.
		tooOld := now.Sub(j.Ended).Abs() > c.state.Settings.KeepEnded
		if tooMany || tooOld {
			expired = append(expired, j.ID)
		}
	}
	if len(expired) > 0 {
		c.proposeOnce(now, "forget", state.Entry{Forgotten: expired})
	}
}

// stopJobsPastDeadline takes an exclusive turn, since a start or a new deadline may be on its way.
func (c *Core) stopJobsPastDeadline(now time.Time) {
	misses := func(j *job.Job) bool { return sched.MissesDeadline(now, j) }
	if !slices.ContainsFunc(c.state.Pending(), misses) {
		return
	}
	c.inTurn(now, always(exclusive), func(now time.Time) {
		for _, j := range c.state.Pending() {
			if sched.MissesDeadline(now, j) {
				stop := &state.Stop{Run: j.Run(), Cause: job.Cause{Kind: job.ByDeadline}}
				c.propose(now, state.Entry{Stopped: stop}, nil)
			}
		}
	})
}
