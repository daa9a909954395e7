package bus

// A step opens a stream to each of its nodes, and for a short step the TLS handshakes are a good part of the cost.
// So a pooled stream marks its own end (pooled_stream.go), and leaves its connection to the next stream to that node.
// A step on four nodes is 12% slower without this.

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// idleTimeout is how long a connection waits for its next stream. It is less than the handshakeTimeout, for which
	// the other end waits for the next hello.
	idleTimeout = 3 * time.Second
	// maxIdleConns bounds the pool. Further connections are closed.
	maxIdleConns = 1024
)

// DialPooled is Dial for streams that come often and seldom last. Their handler sees no difference.
func (b *Bus) DialPooled(ctx context.Context, to Peer, protocol string) (net.Conn, error) {
	options := dialOptions{protocol: protocol, pooled: true}
	if conn := b.idle.take(to.ID); conn != nil {
		// This fails if the other node has restarted, and then a new connection is made.
		if err := b.clientHandshake(ctx, conn, to, options); err == nil {
			return &pooledStream{conn: conn, reuse: b.idle.put}, nil
		}
	}
	conn, err := b.dial(ctx, to, options)
	if err != nil {
		return nil, err
	}
	return &pooledStream{conn: conn, reuse: b.idle.put}, nil
}

// idlePool holds the connections that this node dialed and that are between two streams.
type idlePool struct {
	mu    sync.Mutex
	conns []idleConn
}

// idleConn is a connection in the pool, with the timer that closes it.
type idleConn struct {
	conn   *stream
	expiry *time.Timer
}

// take removes a connection to the node with that id from the pool. It returns nil if there is none.
func (p *idlePool) take(id string) *stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.conns, func(idle idleConn) bool { return idle.conn.peer.ID == id })
	if i < 0 {
		return nil
	}
	idle := p.conns[i]
	p.conns = slices.Delete(p.conns, i, i+1)
	if expiring := !idle.expiry.Stop(); expiring {
		return nil
	}
	return idle.conn
}

func (p *idlePool) put(conn *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.conns) == maxIdleConns {
		_ = conn.Close()
		return
	}
	expiry := time.AfterFunc(idleTimeout, func() { p.expire(conn) })
	p.conns = append(p.conns, idleConn{conn: conn, expiry: expiry})
}

func (p *idlePool) expire(conn *stream) {
	_ = conn.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(idle idleConn) bool { return idle.conn == conn })
}
