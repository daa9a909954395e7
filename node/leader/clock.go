package leader

// All times in the state are on the leader's wall clock. This file keeps the ages of jobs right when that clock
// jumps, or when a node with a different clock takes over.

import (
	"time"

	"skerry/node/protocol"
	"skerry/node/state"
)

// clockSlack is the most by which two clocks may differ, or one may jump, without being noticed.
const clockSlack = 3 * time.Second

// shiftClock moves the state's times by as much as the leader's clock has moved.
func (c *Core) shiftClock(now time.Time, by time.Duration) {
	if by == 0 {
		return
	}
	c.clockShifts++
	clock := &state.Clock{Node: c.self.Name, Ahead: by}
	c.propose(now, state.Entry{ClockAdopted: clock}, func(time.Time, *state.Effects) { c.clockShifts-- })
}

// noteClock commits how far a node's clock is from the leader's, which that node needs if it ever leads.
// It believes an offset only when two heartbeats agree on it, since one may have been held up.
func (c *Core) noteClock(now time.Time, node string, s *session) {
	offset := s.heartbeat.Clock.Sub(now.Round(0))
	steady := (offset - s.lastClockOffset).Abs() < protocol.HeartbeatEvery/4
	s.lastClockOffset = offset
	n := c.state.Node(node)
	if !steady || n == nil {
		return
	}
	if offset.Abs() < clockSlack {
		offset = 0
	}
	moved := (offset - n.ClockOffset).Abs() > time.Second
	corrected := offset == 0 && n.ClockOffset != 0
	if moved || corrected {
		c.proposeOnce(now, "clock "+node, state.Entry{ClockSeen: &state.Clock{Node: node, Ahead: offset}})
	}
}

// clockJump is how far the wall clock has moved between two readings, beyond the time that has passed.
func clockJump(before, after time.Time) time.Duration {
	byWallClock := after.Round(0).Sub(before.Round(0)) // Round(0) drops the monotonic reading.
	return byWallClock - after.Sub(before)
}
