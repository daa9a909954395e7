package leader

import (
	"context"
	"io"
	"net"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/protocol"
)

// serveLargeCall handles a call that comes in pieces, as if it had come over the hub. If it hangs up without a reply,
// the caller tries again with whoever leads.
func (c *Candidate) serveLargeCall(conn net.Conn, _ bus.Peer) {
	defer conn.Close()
	d := c.current.Load()
	if d == nil {
		return
	}
	// By this time the daemon has given the stream up, even if its node is gone and cannot say so.
	ctx, hangUp := context.WithTimeout(d.ctx, streamRequestTimeout+protocol.MaxLongPoll)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	call, err := protocol.ReadLargeCall(conn, bus.MaxPayload)
	if err != nil {
		return
	}
	go func() {
		defer hangUp()
		_, _ = io.CopyN(io.Discard, conn, 1) // The daemon sends nothing more, so this ends when either end closes.
	}()

	replies := make(chan []byte, 1) // A call gets one reply at most.
	d.onCall(call, func(reply []byte) { replies <- reply })
	select {
	case <-ctx.Done():
	case reply := <-replies:
		_ = wire.Write(conn, wire.Raw(reply)) // If this fails, the daemon repeats the call.
	}
}
