package forward

// This file has the calls that go over a direct stream to the leader, because the hub carries only small messages.

import (
	"context"
	"errors"
	"io"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/node/protocol"
)

const (
	// maxStreamReply has room for a listing of the longest queue.
	maxStreamReply = 1 << 30
	// checkLeaderEvery is how often a call on a stream looks whether its node still leads.
	checkLeaderEvery = 200 * time.Millisecond
)

var errLeaderChanged = errors.New("the leader changed during the call; try again")

// sendByStream sends a call once, and reads a reply of any size.
func (l *Leader) sendByStream(ctx context.Context, call protocol.Call) (protocol.Reply, error) {
	var reply protocol.Reply
	leader, connected := l.member.Leader()
	if !connected {
		return reply, bus.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	err := l.member.Bus().Call(l.whileLeading(ctx, leader), leader, protocol.CallProtocol, call, maxStreamReply, &reply)
	return reply, err
}

// Open makes a call whose reply is followed by a file, as a backup's is, and returns the file. The stream is closed
// when ctx ends, which it must in the end, or when another node takes the lead.
func (l *Leader) Open(ctx context.Context, call protocol.Call) (io.Reader, error) {
	// Over the hub, the leader only says whether the caller may. Asking there first also waits out an election.
	if _, err := l.Call(ctx, call); err != nil {
		return nil, err
	}
	leader, connected := l.member.Leader()
	if !connected {
		return nil, bus.ErrDisconnected
	}
	ctx = l.whileLeading(ctx, leader)
	conn, err := l.member.Bus().Dial(ctx, leader, protocol.CallProtocol)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	call.Stream = true
	var reply protocol.Reply
	if err := wire.Exchange(ctx, conn, call, maxStreamReply, &reply); err != nil {
		return nil, err
	}
	if reply.Error != nil {
		return nil, reply.Error
	}
	return conn, nil
}

// whileLeading returns a context that also ends when the node no longer leads. A frozen leader would otherwise keep
// a call until its timeout. The goroutine that watches for that ends with ctx.
func (l *Leader) whileLeading(ctx context.Context, leader bus.Peer) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer cancel(errLeaderChanged)
		for wake.After(ctx, checkLeaderEvery) {
			if current, _ := l.member.Leader(); current.ID != leader.ID {
				return
			}
		}
	}()
	return ctx
}
