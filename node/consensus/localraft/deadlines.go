package localraft

// Raft gives a request one deadline for all of it, which a large one cannot meet on a slow link. It gives the receiver
// none, so a leader that is cut off in the middle of a snapshot would keep that follower from voting for minutes.
// The connections here time progress instead. Raft uses each from one goroutine at a time.

import (
	"net"
	"slices"
	"time"
)

const (
	// rpcTimeout bounds a dial, the wait for the reply to a small request, and a pause within a request that arrives.
	rpcTimeout = 3 * time.Second

	// A request is written in pieces of pieceSize, each of which may take pieceTimeout. That is long because the kernel
	// takes more only when a good part of its buffer has drained.
	pieceSize    = 256 << 10
	pieceTimeout = 10 * time.Second

	// slowestBytesPerSecond is for the work whose progress the sender cannot see: the last of a request crosses the
	// network, and the receiver stores or loads it.
	slowestBytesPerSecond = 128 << 10
)

// allowanceFor returns how much longer than an empty request one of this size may take.
func allowanceFor(size int) time.Duration {
	return time.Duration(size) * (time.Second / slowestBytesPerSecond)
}

// dialedConn sends requests, and reads their replies.
type dialedConn struct {
	net.Conn
	requestSize int // This much has been written since the last reply.
}

// SetDeadline ignores raft's deadline.
func (*dialedConn) SetDeadline(time.Time) error { return nil }

func (c *dialedConn) Write(p []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(p, pieceSize) {
		if err := c.SetWriteDeadline(time.Now().Add(pieceTimeout)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	c.requestSize += written
	return written, c.SetReadDeadline(time.Now().Add(rpcTimeout + allowanceFor(c.requestSize)))
}

func (c *dialedConn) Read(p []byte) (int, error) {
	c.requestSize = 0
	return c.Conn.Read(p)
}

// servedConn reads requests, and sends their replies. Between requests it waits for as long as it takes.
type servedConn struct {
	net.Conn
	inRequest bool // Something has been read since the last reply.
}

func (c *servedConn) Read(p []byte) (int, error) {
	var deadline time.Time
	if c.inRequest {
		deadline = time.Now().Add(rpcTimeout)
	}
	if err := c.SetReadDeadline(deadline); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	c.inRequest = true
	if err != nil {
		_ = c.Close() // Raft would go on to drain a snapshot that has failed, and wait again.
	}
	return n, err
}

func (c *servedConn) Write(p []byte) (int, error) {
	c.inRequest = false
	return c.Conn.Write(p)
}
