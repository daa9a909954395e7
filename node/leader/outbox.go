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
	// inFlight is the message that has not been acknowledged, if any, and sentAt is when it went.
	inFlight *protocol.Assignments
	sentAt   time.Time

	// dirty is the jobs whose assignments the node may lack.
	dirty map[job.ID]struct{}
	// delivered is the bulky parts of each job that the node has acknowledged, and that need not be sent again.
	delivered map[job.ID]deliveredRun
	// settings is what the node last acknowledged, and settingsCurrent says that the state has not changed them since.
	settings        *protocol.NodeSettings
	settingsCurrent bool

	directSignals []protocol.DirectSignal
	// lease is a grant for the next message, or zero.
	lease time.Duration
}

// deliveredRun says that a node has the job of this attempt, and the programs of these steps.
type deliveredRun struct {
	attempt int
	steps   []job.StepID
}

// reset empties the outbox for a new session. It keeps the direct signals, which no state would bring back, and the
// count of messages, in case a late hello revives an earlier session.
func (o *outbox) reset() {
	*o = outbox{
		seq:           o.seq,
		dirty:         map[job.ID]struct{}{},
		delivered:     map[job.ID]deliveredRun{},
		directSignals: o.directSignals,
	}
}

// sent notes that a message has gone.
func (o *outbox) sent(now time.Time, message *protocol.Assignments) {
	o.seq = message.Seq
	o.inFlight = message
	o.sentAt = now
	o.lease = 0
}

func (o *outbox) overdue(now time.Time) bool {
	return o.inFlight != nil && now.Sub(o.sentAt) >= protocol.ResendAfter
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
}

// acknowledge takes the number of the last message that the node has handled, and reports whether that is the one
// in flight.
func (o *outbox) acknowledge(seq uint64) bool {
	message := o.inFlight
	if message == nil || message.Seq != seq {
		return false
	}
	o.inFlight = nil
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
