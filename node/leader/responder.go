package leader

// This file makes the replies of real calls, each on a goroutine of its own, and takes the slow ones through the gate.

import (
	"context"
	"sync"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
)

// hubReadTimeout is how long a slow read may take over the hub. It is well below the time after which a daemon takes
// a call for lost. The call then moves to a stream, on which the leader can say that it is still at work.
const hubReadTimeout = 2 * time.Second

// wayBack is the hub or a stream, as the way to one caller.
type wayBack interface {
	// send passes on a reply, or a page of one. It may wait for the caller, and reports whether another may follow.
	send(protocol.Reply) bool
	// read runs work that needs a place at the gate, unless the caller is told to come another way.
	read(work func(*place))
}

// responder is the Responder of a real call.
type responder struct {
	driver *termDriver
	way    wayBack
}

func (d *termDriver) handleCall(call *protocol.Call, way wayBack) {
	d.update(func(now time.Time) { d.core.Call(now, call, responder{d, way}) })
}

func (r responder) RespondAtOnce(makeReply func() protocol.Reply) {
	r.driver.workers.Go(func() { r.way.send(makeReply()) })
}

func (r responder) Respond(makeReply ReplyFunc) {
	r.startRead(func(p *place) {
		for p.take() == nil {
			reply := makeReply(r.history(p))
			p.release() // A slow reader must not keep it.
			if p.ctx.Err() != nil || !r.way.send(reply) || !reply.More {
				return
			}
		}
	})
}

func (r responder) WithHistory(read func(History) func(time.Time)) {
	r.startRead(func(p *place) {
		if p.take() != nil {
			return
		}
		resume := read(r.history(p))
		p.release()
		if p.ctx.Err() == nil {
			r.driver.update(resume)
		}
	})
}

func (r responder) WithoutLock(work func() func(time.Time)) {
	r.driver.workers.Go(func() { r.driver.update(work()) })
}

func (r responder) startRead(work func(*place)) { r.driver.workers.Go(func() { r.way.read(work) }) }

func (r responder) history(p *place) History {
	return &gatedHistory{History: r.driver.candidate.Replica.History(), place: p}
}

// gatedHistory is history for a read that has just taken its place. Each batch after the first waits for another
// turn, and fails if the caller has gone.
type gatedHistory struct {
	History
	place   *place
	hasRead bool
}

func (h *gatedHistory) Query(filter *api.HistoryFilter, after uint64) ([]*job.Job, uint64, error) {
	if err := h.awaitTurn(); err != nil {
		return nil, 0, err
	}
	return h.History.Query(filter, after)
}

func (h *gatedHistory) Scan(scan history.Scan) (uint64, error) {
	if err := h.awaitTurn(); err != nil {
		return 0, err
	}
	return h.History.Scan(scan)
}

func (h *gatedHistory) awaitTurn() error {
	if !h.hasRead {
		h.hasRead = true
		return nil
	}
	return h.place.yield()
}

// hubCall is the way back to a call that came over the hub, which carries one reply.
type hubCall struct {
	driver  *termDriver
	uid     uint32
	respond func([]byte)
	once    sync.Once
}

func (d *termDriver) onCall(data []byte, respond func([]byte)) {
	way := &hubCall{driver: d, respond: respond}
	call := new(protocol.Call)
	if err := wire.Unmarshal(data, call); err != nil {
		way.send(protocol.Reply{Error: invalid("the call cannot be read: %v", err)})
		return
	}
	way.uid = call.User.UID
	d.handleCall(call, way)
}

func (h *hubCall) send(reply protocol.Reply) bool {
	h.once.Do(func() { h.respond(wire.Marshal(reply)) })
	return false
}

func (h *hubCall) read(work func(*place)) {
	const onStream = false
	user := h.driver.candidate.gate.join(h.uid, onStream)
	if user == nil {
		h.send(protocol.Reply{Large: true})
		return
	}
	defer user.leave(onStream)
	ctx, cancel := context.WithCancel(h.driver.ctx)
	defer cancel()
	moveToStream := time.AfterFunc(hubReadTimeout, func() {
		cancel()
		h.send(protocol.Reply{Large: true})
	})
	defer moveToStream.Stop()
	work(&place{ctx: ctx, user: user})
}
