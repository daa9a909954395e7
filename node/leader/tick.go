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
	// Ended jobs keep their scripts, for a requeue. They leave early past these bytes too, of one user and of all.
	maxEndedBytesOfUser = 64 << 20
	maxEndedBytes       = 128 << 20

	// These bound what one sweep does under the lock. The rest is left to the next tick.
	maxForgottenAtOnce = 20_000
	maxStoppedAtOnce   = 2000
)

// Tick notices silent nodes, calls that have waited long enough, and jobs and reservations whose time is up.
func (c *Core) Tick(now time.Time) {
	if !c.began {
		return
	}
	c.checkSessions(now)
	c.advanceReboots(now)
	c.polls.expire(now)
	c.watchDiskSpace(now)
	c.settleDirectSignals(now)
	overfull := usersWithTooMuchEnded(c.state.EndedBytes())
	if now.Sub(c.lastSweep) < sweepEvery && len(overfull) == 0 {
		return
	}
	c.lastSweep = now
	c.forgetEnded(now, overfull)
	c.dropEndedReservations(now)
	c.stopJobsPastDeadline(now)
}

// sweepAgainSoon has the next tick sweep too.
func (c *Core) sweepAgainSoon() { c.lastSweep = time.Time{} }

// usersWithTooMuchEnded picks the users whose ended jobs must make way: those past their own bound and, if all
// together are past theirs, those who have more than the average.
func usersWithTooMuchEnded(bytesByUID map[uint32]int) map[uint32]bool {
	total := 0
	for _, bytes := range bytesByUID {
		total += bytes
	}
	overfull := map[uint32]bool{}
	for uid, bytes := range bytesByUID {
		if bytes > maxEndedBytesOfUser || total > maxEndedBytes && bytes >= total/len(bytesByUID) {
			overfull[uid] = true
		}
	}
	return overfull
}

// forgetEnded takes out of the state the jobs that ended longer ago than the settings keep them. Of an overfull user
// it takes the older half, since what they share hides how much each would free. The next tick shows if that will do.
func (c *Core) forgetEnded(now time.Time, overfull map[uint32]bool) {
	ended := c.state.Ended()
	olderHalf := countOlderHalves(ended, overfull)
	var expired []job.ID
	for i, j := range ended {
		if len(expired) == maxForgottenAtOnce {
			c.sweepAgainSoon()
			break
		}
		tooBulky := olderHalf[j.User.UID] > 0
		if tooBulky {
			olderHalf[j.User.UID]--
		}
		tooMany := len(ended)-i > maxEnded
		// An end far in the future comes from a clock that was wrong.
		tooOld := now.Sub(j.Ended).Abs() > c.state.Settings.KeepEnded
		if tooBulky || tooMany || tooOld {
			expired = append(expired, j.ID)
		}
	}
	if len(expired) > 0 {
		c.proposeOnce(now, "forget", state.Entry{Forgotten: expired})
	}
}

// countOlderHalves returns half the number of jobs of each of these users, rounded up.
func countOlderHalves(jobs []*job.Job, users map[uint32]bool) map[uint32]int {
	counts := map[uint32]int{}
	for _, j := range jobs {
		if users[j.User.UID] {
			counts[j.User.UID]++
		}
	}
	for uid, count := range counts {
		counts[uid] = (count + 1) / 2
	}
	return counts
}

// stopJobsPastDeadline takes an exclusive turn, since a start or a new deadline may be on its way.
func (c *Core) stopJobsPastDeadline(now time.Time) {
	misses := func(j *job.Job) bool { return sched.MissesDeadline(now, j) }
	if !slices.ContainsFunc(c.state.Pending(), misses) {
		return
	}
	c.inTurn(now, always(exclusive), func(now time.Time) {
		stopped := 0
		for _, j := range c.state.Pending() {
			if !sched.MissesDeadline(now, j) {
				continue
			}
			if stopped == maxStoppedAtOnce {
				c.sweepAgainSoon()
				return
			}
			stop := &state.Stop{Run: j.Run(), Cause: job.Cause{Kind: job.ByDeadline}}
			c.propose(now, state.Entry{Stopped: stop}, nil)
			stopped++
		}
	})
}
