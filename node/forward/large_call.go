package forward

import (
	"context"
	"errors"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/protocol"
)

// request sends an encoded call once, and returns the encoded reply. A large call takes a stream of its own, so that
// other users' calls do not wait behind it. A leader of the first release refuses that stream, and gets it by the hub.
func (l *Leader) request(ctx context.Context, call []byte) (reply []byte, err error) {
	leader, connected := l.member.Leader()
	isLarge := len(call) > protocol.CallPieceBytes && len(call) <= bus.MaxPayload // The hub's client refuses more.
	if !connected || !isLarge {
		return l.member.Client().Request(ctx, protocol.CallSubject, call)
	}
	streamCtx, closeStream := context.WithCancel(ctx)
	defer closeStream()
	streamCtx = l.whileLeading(streamCtx, leader)
	conn, err := l.member.Bus().Dial(streamCtx, leader, protocol.LargeCallProtocol)
	if err != nil {
		return l.member.Client().Request(ctx, protocol.CallSubject, call)
	}
	context.AfterFunc(streamCtx, func() { _ = conn.Close() })

	err = protocol.WriteLargeCall(conn, call)
	if err == nil {
		err = wire.Read(conn, bus.MaxPayload, (*wire.Raw)(&reply))
	}
	if err != nil && ctx.Err() == nil {
		return nil, errors.Join(bus.ErrDisconnected, err)
	}
	return reply, err
}
