package leader

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/replica"
	"skerry/node/state"
)

// streamTimeout bounds how long a call over a direct stream may tie up the leader's memory.
const streamTimeout = time.Minute

// Candidate is a node that leads whenever it is elected.
type Candidate struct {
	Identity Identity
	Replica  *replica.Replica
	Member   *consensus.Member
	Log      *slog.Logger
	Now      func() time.Time
	// Changed is told of each committed change to a job while this node leads. It must not block, or keep the state.
	Changed func(state.Change, *state.State)

	// current is nil while this node does not lead.
	current atomic.Pointer[termDriver]
}

// Serve leads in each term that the node wins, until ctx ends.
func (c *Candidate) Serve(ctx context.Context) {
	c.Member.Bus().Handle(protocol.CallProtocol, c.serveStream)
	for {
		select {
		case <-ctx.Done():
			return
		case term := <-c.Member.Terms():
			c.lead(ctx, term)
		}
	}
}

// lead returns when the term or ctx has ended.
func (c *Candidate) lead(ctx context.Context, term *consensus.Term) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(term.Context(), cancel)
	defer stop()
	d := newTermDriver(ctx, c, term)
	c.current.Store(d)
	defer c.current.Store(nil)
	d.run()
}

// serveStream handles one call whose reply is too large for the hub.
// If it hangs up without a reply, the caller tries again with whoever leads.
func (c *Candidate) serveStream(conn net.Conn, _ bus.Peer) {
	defer conn.Close()
	d := c.current.Load()
	if d == nil || conn.SetDeadline(time.Now().Add(streamTimeout)) != nil {
		return
	}
	call := new(protocol.Call)
	if wire.Read(conn, bus.MaxPayload, call) != nil {
		return
	}
	stop := context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	defer stop()
	replies := make(chan protocol.Reply, 1)
	d.handleCall(call, func(reply protocol.Reply) { replies <- reply })
	select {
	case <-d.ctx.Done():
	case reply := <-replies:
		err := wire.Write(conn, reply)
		if err == nil && reply.Error == nil && call.Op == string(api.Backup) {
			c.sendBackup(conn, d.term)
		}
	}
}

func (c *Candidate) sendBackup(conn net.Conn, term *consensus.Term) {
	err := conn.SetDeadline(time.Time{}) // A backup takes as long as history is large.
	if err == nil {
		err = c.Replica.WriteBackup(conn, term)
	}
	if err != nil {
		c.Log.Warn("a backup was cut short", "error", err)
	}
}
