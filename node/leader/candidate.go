package leader

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/replica"
	"skerry/node/state"
)

// Candidate is a node that leads whenever it is elected.
type Candidate struct {
	Identity Identity
	Replica  *replica.Replica
	Member   *consensus.Member
	Log      *slog.Logger
	Now      func() time.Time
	// Changed is told of each committed change to a job while this node leads. It must not block.
	Changed func(state.Change)

	// current is nil while this node does not lead.
	current atomic.Pointer[termDriver]
	gate    *gate
}

// Serve leads in each term that the node wins, until ctx ends.
func (c *Candidate) Serve(ctx context.Context) {
	c.gate = newGate()
	c.Member.Bus().Handle(protocol.CallProtocol, c.serveStream)
	c.Member.Bus().Handle(protocol.LargeCallProtocol, c.serveLargeCall)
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
