package leader

// One script can take a third of a second on a slow link, and all else that the leader sends waits behind it. So a
// job or a step that is bulky is deferred, while the small ones go at once. The nodes then take turns to be sent their
// bulky ones, as few at a time as keep a fast link busy. A long script or environment takes many turns, each of which
// brings one piece. So the link's queue stays short, and the node hears of other jobs between the pieces.

import (
	"cmp"
	"time"

	"skerry/job"
)

const (
	// bulkyBytes is the size from which a job or a step is deferred. A message outside a turn ends once it has brought
	// that much. Most environments are smaller.
	bulkyBytes = 32 << 10
	// bulkWindow is the bulky bytes in flight, to all nodes together, from which no further turn begins.
	// They take 20 ms at 100 Mbit/s, which each of the messages that an srun needs may have to wait.
	bulkWindow = 256 << 10
	// slowLinkRate is the bytes in a second by which the leader judges how long a message may take. It is under a tenth
	// of 100 Mbit/s, which leaves room for raft, for users' output and for losses.
	slowLinkRate = 1 << 20
)

// bulkTurn is one node's claim to be sent the bulky part of a job.
type bulkTurn struct {
	node string
	job  job.ID
	// due is when the part would have arrived if it had left at once. Turns go by that, so a part of 100 kB overtakes
	// those of megabytes, though not for ever.
	due time.Time
}

func (t bulkTurn) before(other bulkTurn) bool {
	return cmp.Or(t.due.Compare(other.due), cmp.Compare(t.node, other.node), cmp.Compare(t.job, other.job)) < 0
}

// deferBulk has a job wait for a turn on behalf of a part of this size. One that waits already keeps its place.
func (c *Core) deferBulk(now time.Time, node string, id job.ID, bytes int) {
	s := c.sessions[node]
	if _, waits := s.outbox.deferred[id]; !waits {
		s.outbox.deferred[id] = now.Add(time.Duration(bytes) * time.Second / slowLinkRate)
	}
	c.bulkSessions[node] = s
}

// sendBulk gives turns until the window is full.
func (c *Core) sendBulk(now time.Time) {
	for c.bulkInFlight() < bulkWindow {
		turn, found := c.nextBulkTurn()
		if !found {
			return
		}
		c.sendAssignments(now, turn.node, turn.job)
	}
}

// useBulkTurn begins a message with the job whose turn it is.
func (c *Core) useBulkTurn(builder *assignmentBuilder, box *outbox) {
	id := builder.bulkTurnOf
	due := box.deferred[id]
	delete(box.deferred, id)
	c.addJob(builder, box, id)
	if builder.piece != nil {
		box.deferred[id] = due // The job keeps its place until its texts have arrived.
		return
	}
	// The others may fit in the same message, or be small now that the node has the script that they share.
	for other := range box.deferred {
		if other != id {
			box.dirty[other] = struct{}{}
		}
	}
}

// firstBulkTurn picks among the deferred jobs of one node. With none, it returns the zero value.
func firstBulkTurn(node string, deferred map[job.ID]time.Time) (first bulkTurn) {
	for id, due := range deferred {
		turn := bulkTurn{node: node, job: id, due: due}
		if first.job == noBulkTurn || turn.before(first) {
			first = turn
		}
	}
	return first
}

// bulkInFlight adds up the bulky messages that have not been acknowledged. Those to a silent node do not count, so
// that it holds nobody up. It also drops the sessions that have no more to do with bulk.
func (c *Core) bulkInFlight() (bytes int) {
	for node, s := range c.bulkSessions {
		box := &s.outbox
		carriesBulk := box.inFlight != nil && box.lastWasBulky
		switch {
		case !s.open || !carriesBulk && len(box.deferred) == 0:
			delete(c.bulkSessions, node)
		case carriesBulk && !s.silent:
			bytes += box.inFlight.bytes
		}
	}
	return bytes
}

// nextBulkTurn picks among the nodes that can be sent a message now.
func (c *Core) nextBulkTurn() (next bulkTurn, found bool) {
	for _, s := range c.bulkSessions {
		box := &s.outbox
		// After a bulky message, what has gathered meanwhile goes first.
		smallGoesFirst := box.lastWasBulky && len(box.dirty) > 0
		if len(box.deferred) == 0 || !s.responding() || box.inFlight != nil || smallGoesFirst {
			continue
		}
		if !found || box.firstTurn.before(next) {
			next = box.firstTurn
			found = true
		}
	}
	return next, found
}
