package stepio

// This file keeps srun connected to each node.
//
// A connection first passes through the daemons of both machines, each of which copies every byte twice. Once a node
// has sent much output, srun changes to a direct connection, which is cheaper to use but costs a handshake.

import (
	"errors"
	"net"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
	"skerry/launch/stepio/mux"
)

const (
	// The pause between attempts to connect doubles from the first of these to the second.
	minDialPause = 10 * time.Millisecond
	maxDialPause = time.Second
	// bulkOutput is how much a node sends through the daemons before srun tries a direct connection.
	bulkOutput = 4 << 20
)

// outputVolume counts the output of one node.
type outputVolume struct {
	total atomic.Int64
	// becameBulk gets one token when the total reaches bulkOutput.
	becameBulk chan struct{}
}

func (v *outputVolume) add(bytes int) {
	after := v.total.Add(int64(bytes))
	before := after - int64(bytes)
	if before < bulkOutput && after >= bulkOutput {
		wake.Nudge(v.becameBulk)
	}
}

// keepConnected connects to a node again and again, until the node's mux is closed.
func (c *Client) keepConnected(n *remoteNode) {
	pause := minDialPause
	for {
		lasted, err := c.connectOnce(n)
		if err != nil && n.dialCtx.Err() == nil {
			c.emit(Update{Node: n.index, ConnectErr: err})
		}
		if lasted > maxDialPause {
			pause = minDialPause
		}
		select {
		case <-n.mux.Done():
			return
		case <-time.After(pause):
		}
		pause = min(2*pause, maxDialPause)
	}
}

// connectOnce uses one connection for as long as it lasts. A connection that merely breaks is no error.
func (c *Client) connectOnce(n *remoteNode) (lasted time.Duration, err error) {
	conn, err := c.config.Dial(n.dialCtx, n.alloc.Node)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	err = c.serveUntilBroken(n, conn)
	if !errors.Is(err, mux.ErrProtocol) {
		err = nil
	}
	return time.Since(began), err
}

// serveUntilBroken carries a node's mux over conn, and then over a direct connection if the output calls for one.
func (c *Client) serveUntilBroken(n *remoteNode, conn net.Conn) error {
	connEnded := make(chan struct{})
	dialed := make(chan net.Conn, 1)
	go func() { dialed <- c.dialDirectIfBulk(n, connEnded) }()

	// The node closes conn as soon as it has the direct connection, and the mux repeats what was lost with conn.
	err := n.mux.Serve(conn)
	close(connEnded)
	direct := <-dialed
	if direct == nil {
		return err
	}
	err = n.mux.Serve(direct)
	n.volume.total.Store(0) // A direct connection that has worked is made again after as much more output.
	return err
}

// dialDirectIfBulk waits until a node has sent much output, and then connects to it directly. It returns nil if
// connEnded is closed first, or if the attempt fails. After a failure there is no second attempt.
func (c *Client) dialDirectIfBulk(n *remoteNode, connEnded <-chan struct{}) net.Conn {
	select {
	case <-connEnded:
		return nil
	case <-n.volume.becameBulk:
	}
	direct, err := c.config.DialDirect(n.dialCtx, n.alloc.Node)
	if err != nil {
		return nil
	}
	return direct
}
