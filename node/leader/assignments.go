package leader

// This file makes the messages that tell each node what the state wants of it.

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/protocol"
	"skerry/node/state"
)

// maxDirectSignals is how many go in one message. Each takes under 100 bytes.
const maxDirectSignals = 1000

// markDirty has a job's assignment sent to a node. A node without an open session gets all of them when it has one.
func (c *Core) markDirty(node string, id job.ID) {
	if s := c.sessions[node]; s != nil && s.open {
		s.outbox.dirty[id] = struct{}{}
		c.unflushed[node] = struct{}{}
	}
}

// Flush sends the assignments that the calls so far have made necessary.
// Calling it after several of them gives fewer, larger messages.
func (c *Core) Flush(now time.Time) {
	if c.settingsChanged {
		c.settingsChanged = false
		for name, s := range c.sessions {
			s.outbox.settingsCurrent = false
			c.unflushed[name] = struct{}{}
		}
	}
	// An assignment carries the job's age, by which the node enforces its time limit.
	if c.clockShifts > 0 {
		return
	}
	// Turns are given first, or a node that always has something small to hear would never be free for one.
	c.sendBulk(now)
	if len(c.unflushed) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.unflushed)) {
		if s := c.sessions[name]; s != nil && s.open && s.outbox.inFlight == nil {
			c.sendAssignments(now, name, noBulkTurn)
		}
	}
	clear(c.unflushed)
	c.sendBulk(now)
}

// noBulkTurn is no job's id.
const noBulkTurn job.ID = 0

// sendAssignments sends one message with as much as fits of what the node lacks, if it lacks anything.
// Only in the turn of a job does the message carry anything bulky.
func (c *Core) sendAssignments(now time.Time, node string, bulkTurnOf job.ID) {
	s := c.sessions[node]
	n := c.state.Node(node)
	if n == nil {
		s.close() // The node was deleted while it ran, so it joins as a new one.
		return
	}
	box := &s.outbox
	builder := &assignmentBuilder{
		state:      c.state,
		now:        now,
		node:       node,
		delivered:  box.delivered,
		texts:      box.texts.Clone(),
		bulkTurnOf: bulkTurnOf,
	}
	if bulkTurnOf != noBulkTurn {
		c.useBulkTurn(builder, box)
	}
	c.addDirtyJobs(builder, box)
	box.firstTurn = firstBulkTurn(node, box.deferred)
	message := &protocol.Assignments{
		Session:  s.id,
		Seq:      box.seq + 1,
		Settings: c.changedSettings(box, n),
		Jobs:     builder.assignments,
		Signals:  sendableSignals(box),
		Piece:    builder.piece,
		Lease:    box.lease,
	}
	if message.Settings == nil && len(message.Jobs) == 0 && len(message.Signals) == 0 && message.Lease == 0 {
		box.lastWasBulky = false // Nothing small has to go before the next turn.
		return
	}
	sent := &sentMessage{Assignments: message, bytes: builder.size, texts: builder.texts, sentAt: now}
	box.sent(sent, builder.carriesBulk)
	c.driver.Send(node, message)
}

// addDirtyJobs fills a message. What is left stays dirty, or is deferred.
func (c *Core) addDirtyJobs(builder *assignmentBuilder, box *outbox) {
	for _, id := range slices.Sorted(maps.Keys(box.dirty)) {
		if builder.full() {
			return
		}
		if id != builder.bulkTurnOf { // That one is in the message already.
			c.addJob(builder, box, id)
		}
	}
}

// addJob adds one job to a message, and notes in the outbox what the node will still lack of it.
func (c *Core) addJob(builder *assignmentBuilder, box *outbox, id job.ID) {
	left := builder.addJob(id)
	if left.unexamined {
		box.dirty[id] = struct{}{}
	} else {
		delete(box.dirty, id)
	}
	if left.bulkyBytes > 0 {
		c.deferBulk(builder.now, builder.node, id, left.bulkyBytes)
	} else if !left.unexamined {
		delete(box.deferred, id)
	}
}

// sendableSignals returns the direct signals that can go now. They keep their order, and none may overtake the start
// of its step.
func sendableSignals(box *outbox) []protocol.DirectSignal {
	if len(box.dirty) > 0 {
		return nil
	}
	signals := box.directSignals[:min(len(box.directSignals), maxDirectSignals)]
	for i, signal := range signals {
		if _, waits := box.deferred[signal.Run.Job]; waits {
			return signals[:i:i]
		}
	}
	return slices.Clip(signals)
}

// changedSettings returns the node's settings if they differ from those that it has acknowledged, and otherwise nil.
func (c *Core) changedSettings(box *outbox, n *state.Node) *protocol.NodeSettings {
	if box.settingsCurrent && box.settings != nil {
		return nil
	}
	settings := c.settingsOf(n)
	if reflect.DeepEqual(settings, box.settings) {
		box.settingsCurrent = true
		return nil
	}
	return settings
}

func (c *Core) settingsOf(n *state.Node) *protocol.NodeSettings {
	cluster := c.state.Settings
	host := n.Settings.Host
	host.Hardware = n.Hardware
	users, groups := cluster.Policy.LimitedNames()
	return &protocol.NodeSettings{
		Host:          host,
		Health:        n.Settings.Health,
		OffGPUs:       n.OffGPUs,
		Admins:        cluster.Admins,
		LimitedUsers:  users,
		LimitedGroups: groups,
		Lease:         cluster.NodeTimeout / 2,
		Reboot:        rebootOrderFor(n),
	}
}
