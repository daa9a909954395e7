package state

// All times in the state are on the clock of the leader.

import (
	"slices"
	"time"
)

// noteClock keeps a node's offset, so that it is known when that node comes to lead, also after a restart of all.
func (s *State) noteClock(name string, ahead time.Duration) {
	if old := s.nodes[name]; old != nil {
		n := *old
		n.ClockOffset = ahead
		s.nodes[name] = &n
	}
}

// adoptClock moves the state to a clock that is ahead of the last one, and all offsets with it.
func (s *State) adoptClock(c *Clock) {
	for name, n := range s.nodes {
		s.noteClock(name, n.ClockOffset-c.Ahead)
	}
	s.noteClock(c.Node, 0)
	s.shiftClock(c.Ahead)
}

// shiftClock moves the times of unfinished jobs and reboots along with the leader's clock, which keeps their ages.
func (s *State) shiftClock(by time.Duration) {
	shift := func(times ...*time.Time) {
		for _, t := range times {
			if !t.IsZero() {
				*t = t.Add(by)
			}
		}
	}
	for _, j := range slices.Concat(s.Pending(), s.Booked()) {
		if j.State.Ended() {
			continue
		}
		j = copyJob(j)
		shift(&j.Submitted, &j.Started, &j.Ended, &j.SuspendedAt)
		j.Steps = slices.Clone(j.Steps)
		for i, step := range j.Steps {
			moved := *step
			shift(&moved.Started, &moved.Ended)
			j.Steps[i] = &moved
		}
		s.put(j)
	}
	for name, n := range s.nodes {
		if n.Reboot.IsIssued() {
			moved := *n
			moved.Reboot = new(*n.Reboot)
			shift(&moved.Reboot.Issued)
			s.nodes[name] = &moved
		}
	}
	s.Edits++
}
