package forward

// This file has the calls that go over a direct stream to the leader, because their replies are long or slow.

import (
	"context"
	"io"
	"net"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/protocol"
)

const (
	// maxStreamReply has room for a listing of the longest queue, which the first release sends and takes whole.
	maxStreamReply = 1 << 30
	// checkLeaderEvery is how often a call on a stream looks whether its node still leads.
	checkLeaderEvery = 200 * time.Millisecond
)

// stream is one call's connection to the leader. It fails when the leader is silent for replyTimeout, however long
// the whole reply takes.
type stream struct {
	conn  net.Conn
	close context.CancelFunc
	// heard is when the leader last said that it is at work on the call, or zero.
	heard time.Time
}

// openStream sends a call over a new stream, which the caller must close. The stream is also closed when ctx ends,
// or when another node takes the lead.
func (l *Leader) openStream(ctx context.Context, call protocol.Call) (*stream, error) {
	leader, connected := l.member.Leader()
	if !connected {
		return nil, bus.ErrDisconnected
	}
	ctx, cancel := context.WithCancel(ctx)
	ctx = l.whileLeading(ctx, leader)
	conn, err := l.member.Bus().Dial(ctx, leader, protocol.CallProtocol)
	if err != nil {
		cancel()
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	call.Stream = true
	call.WantsWorking = true
	if err := wire.Write(protocol.Paced{Conn: conn, Timeout: replyTimeout}, call); err != nil {
		cancel()
		return nil, err
	}
	return &stream{conn: conn, close: cancel}, nil
}

// next reads the reply, or its next page.
func (s *stream) next() (protocol.Reply, error) {
	for {
		var reply protocol.Reply
		err := wire.Read(protocol.Paced{Conn: s.conn, Timeout: replyTimeout}, maxStreamReply, &reply)
		if err != nil || !reply.Working {
			return reply, err
		}
		s.heard = time.Now()
	}
}

// sendByStream sends a call once. It gives onPage every page but the last, which it returns. After the first page the
// call cannot be repeated, so a broken stream is then an error in the reply.
func (l *Leader) sendByStream(ctx context.Context, call protocol.Call, onPage PageFunc) (attempt, error) {
	s, err := l.openStream(ctx, call)
	if err != nil {
		return attempt{}, err
	}
	defer s.close()
	reply, err := s.next()
	for err == nil && reply.More {
		if !onPage(reply.Body) {
			return attempt{Reply: protocol.Reply{Error: api.CutShort("it was not read")}}, nil
		}
		reply, err = s.next()
		if err != nil {
			return attempt{Reply: protocol.Reply{Error: api.CutShort("the leader changed or was lost")}}, nil
		}
	}
	return attempt{Reply: reply, heard: s.heard}, err
}

// Open makes a call whose reply is followed by a file, as a backup's is, and returns the file. The stream is closed
// when ctx ends, which it must in the end, or when another node takes the lead.
func (l *Leader) Open(ctx context.Context, call protocol.Call) (io.Reader, error) {
	// Over the hub, the leader only says whether the caller may. Asking there first also waits out an election.
	if _, err := l.Call(ctx, call); err != nil {
		return nil, err
	}
	s, err := l.openStream(ctx, call)
	if err != nil {
		return nil, err
	}
	reply, err := s.next()
	if err != nil {
		return nil, api.CutShort("the leader changed or was lost")
	}
	if reply.Error != nil {
		return nil, reply.Error
	}
	return s.conn, s.conn.SetReadDeadline(time.Time{})
}

// whileLeading returns a context that also ends when the node no longer leads. A frozen leader would otherwise keep
// a call until its timeout. The goroutine that watches for that ends with ctx.
func (l *Leader) whileLeading(ctx context.Context, leader bus.Peer) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for wake.After(ctx, checkLeaderEvery) {
			if current, _ := l.member.Leader(); current.ID != leader.ID {
				return
			}
		}
	}()
	return ctx
}
