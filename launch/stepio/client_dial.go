package stepio

import (
	"context"
	"net"
	"sync/atomic"

	"skerry/internal/wake"
)

// bulkOutput is how much a node sends through the daemons before srun tries to leave them out.
// Each is two more copies of every byte, but the way round them costs a handshake.
const bulkOutput = 4 << 20

// shortcut follows one node's output for the moment to change over.
type shortcut struct {
	carried atomic.Int64
	due     chan struct{}
}

func (c *shortcut) count(bytes int) {
	if total := c.carried.Add(int64(bytes)); total >= bulkOutput && total-int64(bytes) < bulkOutput {
		wake.Nudge(c.due)
	}
}

// serve carries a node's link over conn and then, if its output is bulky, over a shortcut. A shortcut that cannot be had is not tried again.
func (s *Session) serve(ctx context.Context, n *remote, conn net.Conn) error {
	found := make(chan net.Conn, 1)
	ended := make(chan struct{})
	go func() {
		defer close(found)
		select {
		case <-ended:
		case <-n.shortcut.due:
			// The node leaves conn once it has the new one, and the link repeats what was lost with it.
			if direct, err := s.config.Shortcut(ctx, s.config.Step.Allocs[n.index].Node); err == nil {
				found <- direct
			}
		}
	}()
	err := n.Serve(conn)
	close(ended)
	if direct := <-found; direct != nil {
		defer n.shortcut.carried.Store(0)
		return n.Serve(direct)
	}
	return err
}
