package leader

// This file serves the calls that come over a direct stream, because their replies are long or slow.

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/protocol"
)

// streamRequestTimeout is how long a daemon may take to send its call, which is at most bus.MaxPayload.
const streamRequestTimeout = time.Minute

// streamCall is the way back to a call on a stream. Only the goroutine of serveStream writes to the connection.
type streamCall struct {
	ctx     context.Context // It ends with the term, and when the daemon hangs up.
	conn    net.Conn
	call    *protocol.Call
	user    *userGate
	replies chan protocol.Reply
	reading atomic.Int32 // It is above zero while the call waits at the gate or works there.
}

// serveStream handles one call. If it hangs up without a reply, the caller tries again with whoever leads.
func (c *Candidate) serveStream(conn net.Conn, _ bus.Peer) {
	defer conn.Close()
	d := c.current.Load()
	call := new(protocol.Call)
	if d == nil || wire.ReadWithin(conn, streamRequestTimeout, bus.MaxPayload, call) != nil {
		return
	}
	ctx, hangUp := context.WithCancel(d.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() {
		defer hangUp()
		_, _ = io.CopyN(io.Discard, conn, 1) // The daemon sends nothing more, so this ends when either end closes.
	}()

	const onStream = true
	s := &streamCall{ctx: ctx, conn: conn, call: call, replies: make(chan protocol.Reply)}
	s.user = c.gate.join(call.User.UID, onStream)
	if s.user == nil {
		_ = wire.Write(s, protocol.Reply{Error: tooManyStreams()}) // The stream ends either way.
		return
	}
	defer s.user.leave(onStream)
	if !s.awaitOpening() {
		return
	}
	defer s.user.openStreams.Release(1)

	d.handleCall(call, s)
	if s.writeReplies() && call.Op == string(api.Backup) {
		if err := s.writeBackup(func(w io.Writer) error { return c.Replica.WriteBackup(w, d.term) }); err != nil {
			c.Log.Warn("a backup was cut short", "error", err)
		}
	}
}

// awaitOpening waits until the user has fewer than maxOpenStreams, and reports whether the call may go on.
// The caller must then release its token of openStreams.
func (s *streamCall) awaitOpening() bool {
	ctx, giveUp := context.WithCancel(s.ctx)
	defer giveUp()
	opened := make(chan bool)
	go func() { opened <- s.user.openStreams.Acquire(ctx, 1) == nil }()
	ticker := time.NewTicker(protocol.WorkingEvery)
	defer ticker.Stop()
	for {
		select {
		case isOpen := <-opened:
			if !isOpen {
				_ = wire.Write(s, protocol.Reply{Error: tooManyStalled()}) // It fails if the daemon has hung up.
			}
			return isOpen
		case <-ticker.C:
			if s.user.allStalled() {
				giveUp()
			}
			s.sayWorking()
		}
	}
}

// sayWorking keeps the daemon from taking the call for lost.
func (s *streamCall) sayWorking() {
	if s.call.WantsWorking {
		_ = wire.Write(s, protocol.Reply{Working: true}) // A broken stream also ends the context.
	}
}

// writeReplies writes the reply, page by page, and reports whether it was a success and is written whole.
func (s *streamCall) writeReplies() bool {
	ticker := time.NewTicker(protocol.WorkingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return false
		case <-ticker.C:
			// A call that the core has dropped must fall silent, so that its daemon repeats it.
			if s.reading.Load() > 0 {
				s.sayWorking()
			}
		case reply := <-s.replies:
			if wire.Write(s, reply) != nil {
				return false
			}
			if !reply.More {
				return reply.Body != nil
			}
		}
	}
}

func (s *streamCall) send(reply protocol.Reply) bool {
	select {
	case s.replies <- reply:
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (s *streamCall) read(work func(*place)) {
	s.reading.Add(1)
	defer s.reading.Add(-1)
	work(&place{ctx: s.ctx, user: s.user})
}

// Write writes to the daemon, and counts the stream as stalled while that takes long.
func (s *streamCall) Write(data []byte) (int, error) {
	if s.user != nil {
		stall := time.AfterFunc(stalledAfter, func() { s.user.stalled.Add(1) })
		defer func() {
			if !stall.Stop() {
				s.user.stalled.Add(-1)
			}
		}()
	}
	return protocol.Paced{Conn: s.conn, Timeout: protocol.MaxReaderPause}.Write(data)
}

// writeBackup has a place at the gate while write makes each page of the file, and none while the page is sent.
func (s *streamCall) writeBackup(write func(io.Writer) error) error {
	p := &place{ctx: s.ctx, user: s.user}
	if err := p.take(); err != nil {
		return err
	}
	defer p.release()
	pages := bufio.NewWriterSize(withoutPlace{s, p}, maxPageBytes)
	if err := write(pages); err != nil {
		return err
	}
	return pages.Flush()
}

// withoutPlace is a writer that gives up its place at the gate during each write.
type withoutPlace struct {
	to    io.Writer
	place *place
}

func (w withoutPlace) Write(data []byte) (int, error) {
	w.place.release()
	written, err := w.to.Write(data)
	if err != nil {
		return written, err
	}
	return written, w.place.take()
}
