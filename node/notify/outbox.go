package notify

import (
	"context"
	"time"

	"skerry/internal/wake"
	"skerry/node/state"
)

// recommitAfter is the pause before an update is proposed again, by a node that still leads.
const recommitAfter = time.Second

// outbox is the notifier's way to a state.Outbox. It is empty on a node that should not send what is in it.
type outbox struct {
	config *Config
	// own is nil for the outbox of the state. The state's lock guards it too.
	own *state.Outbox
}

// read calls look with the outbox under its lock, or not at all if that is another node's to send.
func (o *outbox) read(look func(*state.Outbox)) {
	switch {
	case o.own != nil:
		o.config.ReadState(func(*state.State) { look(o.own) })
	case o.config.Leads():
		o.config.ReadState(func(current *state.State) { look(current.Outbox()) })
	}
}

func (o *outbox) contents() (contents state.OutboxCopy) {
	o.read(func(box *state.Outbox) { contents = box.Copy() })
	return contents
}

// waiting returns the notices of a queue, oldest first. The list never changes.
func (o *outbox) waiting(queue state.QueueID) (notices []*state.Notice) {
	o.read(func(box *state.Outbox) { notices = box.Queue(queue).Waiting })
	return notices
}

// update returns once the update is applied, the node no longer leads or ctx ends. So a sender never runs more than one
// message ahead of the log.
func (o *outbox) update(ctx context.Context, update *state.OutboxUpdate) {
	if o.own != nil {
		o.read(func(box *state.Outbox) { box.Update(update, o.config.Now()) })
		return
	}
	for !o.config.Commit(ctx, update) && o.config.Leads() {
		if !wake.After(ctx, recommitAfter) {
			return
		}
	}
}
