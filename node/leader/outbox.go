package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/protocol"
)

// outbox is what a node has been told in its session, and what it has still to be told.
//
// It holds no queue of messages. It only notes which jobs have changed, and the next message is made from the state
// when the last one has been acknowledged. So one message is in flight at a time, and a slow node costs little memory.
type outbox struct {
	// seq is the number of the last message.
	seq uint64
	// inFlight is the message that has not been acknowledged, if any.
	inFlight *sentMessage
	// lastWasBulky says that the last message carried a bulky job or step.
	lastWasBulky bool
	// repeats counts the messages that were given up on since the node last kept up.
	repeats int

	// dirty is the jobs whose assignments the node may lack.
	dirty map[job.ID]struct{}
	// deferred is the jobs of which the node lacks a bulky part, with the times at which their turns are due.
	deferred map[job.ID]time.Time
	// firstTurn is the earliest of those, if there are any.
	firstTurn bulkTurn
	// texts is what the node's cache held at its last acknowledgement. It is nil for a node that has no cache.
	texts *protocol.TextCache
	// delivered is the parts of each job that the node has acknowledged, and that need not be sent again.
	delivered map[job.ID]deliveredRun
	// settings is what the node last acknowledged, and settingsCurrent says that the state has not changed them since.
	settings        *protocol.NodeSettings
	settingsCurrent bool

	directSignals []protocol.DirectSignal
	// lease is a grant for the next message, or zero.
	lease time.Duration
}

// sentMessage is a message on its way to a node.
type sentMessage struct {
	*protocol.Assignments
	bytes int
	// texts is what the node's cache will hold once it has handled the message.
	texts  *protocol.TextCache
	sentAt time.Time
	// timeout is how long after sentAt the message is given up on.
	timeout time.Duration
}

// deliveredRun says that a node has the job of this attempt, and the programs of these steps.
type deliveredRun struct {
	attempt int
	steps   []job.StepID
}

// reset empties the outbox for a new session. It keeps the direct signals, which no state would bring back, and the
// count of messages, in case a late hello revives an earlier session.
func (o *outbox) reset(hello *protocol.Hello) {
	*o = outbox{
		seq:           o.seq,
		dirty:         map[job.ID]struct{}{},
		deferred:      map[job.ID]time.Time{},
		delivered:     map[job.ID]deliveredRun{},
		directSignals: o.directSignals,
	}
	if hello.CachesTexts {
		o.texts = protocol.NewTextCacheMirror()
	}
}

// sent notes that a message has gone.
func (o *outbox) sent(message *sentMessage, bulky bool) {
	o.seq = message.Seq
	o.inFlight = message
	o.lastWasBulky = bulky
	o.lease = 0
}

// overdue reports whether the message in flight should have been acknowledged by now. It shares the leader's link with
// the messages to all other nodes, so its time goes by the most bytes that have been in flight beside it.
func (o *outbox) overdue(now time.Time, allBytesInFlight int) bool {
	message := o.inFlight
	if message == nil {
		return false
	}
	wait := protocol.ResendAfter + time.Duration(allBytesInFlight/slowLinkRate)*time.Second
	message.timeout = max(message.timeout, protocol.BackOff(wait, o.repeats))
	return now.Sub(message.sentAt) >= message.timeout
}

// stopBackingOff is for a node that is back after a silence, which explains why it has acknowledged nothing.
func (o *outbox) stopBackingOff() {
	o.repeats = 0
	if o.inFlight != nil {
		o.inFlight.timeout = 0
	}
}

// abandonInFlight gives up on the message in flight. What replaces it is made afresh.
func (o *outbox) abandonInFlight() {
	for _, assignment := range o.inFlight.Jobs {
		id := assignment.Run.Job
		o.dirty[id] = struct{}{}
		delete(o.delivered, id) // The message may have arrived, and told the node to forget.
	}
	o.lease = max(o.lease, o.inFlight.Lease)
	o.inFlight = nil
	o.repeats++
}

// acknowledge takes the number of the last message that the node has handled, and reports whether that is the one
// in flight.
func (o *outbox) acknowledge(seq uint64) bool {
	message := o.inFlight
	if message == nil || message.Seq != seq {
		return false
	}
	o.inFlight = nil
	// That a small message got through in time says nothing of the bulky one that is about to be repeated.
	if o.lastWasBulky || len(o.deferred) == 0 {
		o.repeats = 0
	}
	o.texts = message.texts
	if message.Settings != nil {
		o.settings = message.Settings
	}
	if len(message.Signals) > 0 {
		last := message.Signals[len(message.Signals)-1].Number
		o.dropDirectSignals(func(signal protocol.DirectSignal) bool { return signal.Number <= last })
	}
	for _, assignment := range message.Jobs {
		if !assignment.Booked {
			delete(o.delivered, assignment.Run.Job)
			continue
		}
		run := deliveredRun{attempt: assignment.Run.Attempt}
		for _, step := range assignment.Steps {
			run.steps = append(run.steps, step.ID)
		}
		o.delivered[assignment.Run.Job] = run
	}
	return true
}

// dropDirectSignals makes a new list, since the message in flight shares the old one.
func (o *outbox) dropDirectSignals(matches func(protocol.DirectSignal) bool) {
	o.directSignals = slices.DeleteFunc(slices.Clone(o.directSignals), matches)
}
