package bus

import (
	"net"
)

// Conn is a stream between two nodes.
type Conn struct {
	net.Conn
	bus  *Bus
	peer Peer
}

func (b *Bus) track(stream net.Conn) *Conn {
	conn := &Conn{Conn: stream, bus: b}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == nil {
		_ = stream.Close()
	} else {
		b.open[conn] = struct{}{}
	}
	return conn
}

// Peer is the node at the other end.
func (c *Conn) Peer() Peer { return c.peer }

// CloseWrite ends this direction: the other end reads io.EOF and can still reply.
func (c *Conn) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

// Close never blocks.
func (c *Conn) Close() error {
	c.bus.mu.Lock()
	delete(c.bus.open, c)
	c.bus.mu.Unlock()
	return c.Conn.Close()
}
