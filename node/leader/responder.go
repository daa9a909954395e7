package leader

import (
	"time"

	"skerry/internal/wire"
	"skerry/node/protocol"
)

func (d *termDriver) onCall(data []byte, respond func([]byte)) {
	send := func(reply protocol.Reply) { respond(wire.Marshal(reply)) }
	call := new(protocol.Call)
	if err := wire.Unmarshal(data, call); err != nil {
		send(protocol.Reply{Error: invalid("the call cannot be read: %v", err)})
		return
	}
	d.handleCall(call, send)
}

func (d *termDriver) handleCall(call *protocol.Call, send func(protocol.Reply)) {
	d.update(func(now time.Time) { d.core.Call(now, call, responder{d, send}) })
}

// responder is the Responder of a real call. It does the slow part of each on a goroutine of its own.
type responder struct {
	driver *termDriver
	send   func(protocol.Reply)
}

func (r responder) Respond(makeReply ReplyFunc) {
	r.driver.workers.Go(func() { r.send(makeReply(r.driver.candidate.Replica.History())) })
}

func (r responder) WithHistory(read func(History) func(time.Time)) {
	r.driver.workers.Go(func() {
		resume := read(r.driver.candidate.Replica.History())
		r.driver.update(resume)
	})
}
