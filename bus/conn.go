package bus

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"

	"skerry/internal/wire"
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

// CloseAt closes every stream with an end at an address that its node has lost.
// TCP would keep them waiting for many minutes.
func (b *Bus) CloseAt(ip netip.Addr) {
	b.mu.Lock()
	open := slices.Collect(maps.Keys(b.open))
	b.mu.Unlock()
	for _, conn := range open {
		for _, end := range []net.Addr{conn.LocalAddr(), conn.RemoteAddr()} {
			if tcp, ok := end.(*net.TCPAddr); ok && tcp.AddrPort().Addr().Unmap() == ip {
				_ = conn.Close()
			}
		}
	}
}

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

// Call opens a stream, sends one request and reads one reply of at most limit bytes. It gives up when ctx ends.
func (b *Bus) Call(ctx context.Context, to Peer, protocol string, request any, limit int, reply any) error {
	conn, err := b.Dial(ctx, to, protocol)
	if err != nil {
		return err
	}
	defer conn.Close()
	return wire.Exchange(ctx, conn, request, limit, reply)
}
