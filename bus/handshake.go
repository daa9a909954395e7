package bus

// Every stream opens with one hello in each direction, inside TLS. So nodes say who they are only once both have
// proved the secret.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"skerry/bus/tunnel"
	"skerry/internal/wire"
)

const (
	handshakeTimeout = 5 * time.Second
	maxHelloSize     = 4 << 10
)

// These are the errors with which Dial refuses the node that answered.
var (
	ErrWrongSecret  = tunnel.ErrWrongSecret
	ErrOtherCluster = errors.New("it belongs to a different cluster")
	errWrongPeer    = errors.New("another node has that address now")
)

// hello is the first frame in each direction.
type hello struct {
	From     Peer   `json:"from"`
	Cluster  string `json:"cluster,omitempty"`
	To       string `json:"to,omitempty"`       // The dialer wants the node with this id, or any if it is empty.
	Protocol string `json:"protocol,omitempty"` // The reply repeats the protocol if the node serves it.
	Pooled   bool   `json:"brief,omitempty"`    // The dialer opens a pooledStream.
}

// checkHellos returns why a stream must not open, or nil. Both ends call it, so they always agree.
func checkHellos(request, reply hello) error {
	switch {
	case request.To != "" && request.To != reply.From.ID:
		return errWrongPeer
	case request.Cluster != "" && reply.Cluster != "" && request.Cluster != reply.Cluster:
		return ErrOtherCluster
	case reply.Protocol == "":
		return fmt.Errorf("it does not serve %q", request.Protocol)
	}
	return nil
}

// ownHello returns a hello that names this node and its cluster.
func (b *Bus) ownHello() hello {
	b.mu.Lock()
	defer b.mu.Unlock()
	return hello{From: b.self, Cluster: b.cluster}
}

// clientHandshake opens a stream on a new or idle connection. It closes the connection if it fails.
func (b *Bus) clientHandshake(ctx context.Context, conn *stream, to Peer, options dialOptions) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	request := b.ownHello()
	request.To = to.ID
	request.Protocol = options.protocol
	request.Pooled = options.pooled
	if options.anyCluster {
		request.Cluster = ""
	}

	var reply hello
	err := wire.Exchange(ctx, conn, request, maxHelloSize, &reply)
	if err == nil {
		err = checkHellos(request, reply)
	}
	if err == nil {
		conn.peer = reply.From
		return nil
	}
	_ = conn.Close()
	if ctx.Err() != nil {
		return fmt.Errorf("no answer from %s: %w", to.Addr, ctx.Err())
	}
	return fmt.Errorf("cannot talk to %s: %w", to.Addr, err)
}

// serveStream answers the hello on a new or idle connection, and runs the protocol's handler.
func (b *Bus) serveStream(conn *stream) {
	request, handler, err := b.serverHandshake(conn)
	b.pending.remove(conn)
	if err != nil {
		// Nothing is logged, since anyone can cause this. A node that dialed knows why it failed.
		_ = conn.Close()
		return
	}
	conn.peer = request.From
	if request.Pooled {
		handler(&pooledStream{conn: conn, reuse: b.serveStream}, request.From)
	} else {
		handler(conn, request.From)
	}
}

// serverHandshake returns the dialer's hello, and the handler for its protocol.
func (b *Bus) serverHandshake(conn *stream) (hello, streamHandler, error) {
	// The deadline covers writes too, which TLS makes during the first read.
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return hello{}, nil, err
	}
	var request hello
	if err := wire.Read(conn, maxHelloSize, &request); err != nil {
		return hello{}, nil, err
	}
	reply := b.ownHello()
	handler := b.handlerFor(request.Protocol)
	if handler != nil {
		reply.Protocol = request.Protocol
	}
	// A refusal gets a reply too, from which the dialer learns the reason.
	if err := wire.Write(conn, reply); err != nil {
		return hello{}, nil, err
	}
	if err := checkHellos(request, reply); err != nil {
		return hello{}, nil, err
	}
	return request, handler, conn.SetDeadline(time.Time{})
}

func (b *Bus) handlerFor(protocol string) streamHandler {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.handlers[protocol]
}
