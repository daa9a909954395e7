package bus

import (
	"errors"
	"fmt"
	"net"
	"time"

	"skerry/bus/tunnel"
	"skerry/internal/wire"
)

const (
	handshakeTimeout = 5 * time.Second
	maxHello         = 4 << 10
)

// The reasons for which Dial refuses the node that answered.
var (
	ErrWrongSecret  = tunnel.ErrWrongSecret
	ErrOtherCluster = errors.New("it belongs to a different cluster")
	ErrWrongPeer    = errors.New("another node has that address now")
)

// hello is the first frame in each direction. Nodes introduce themselves only once both have proved the secret.
type hello struct {
	From     Peer   `json:"from"`
	Cluster  string `json:"cluster,omitempty"`
	To       string `json:"to,omitempty"`       // The id that the dialer wants.
	Protocol string `json:"protocol,omitempty"` // Echoed if it is served.
	Brief    bool   `json:"brief,omitempty"`

	anyCluster bool // The dialer leaves its cluster out, as a node does that has none.
}

// check is why a stream must not open, or nil. Both ends decide by it.
func check(call, reply hello) error {
	switch {
	case call.To != "" && call.To != reply.From.ID:
		return ErrWrongPeer
	case call.Cluster != "" && reply.Cluster != "" && call.Cluster != reply.Cluster:
		return ErrOtherCluster
	case reply.Protocol == "":
		return fmt.Errorf("it does not serve %q", call.Protocol)
	}
	return nil
}

func (b *Bus) greet(conn *Conn, to Peer, call hello) error {
	b.mu.Lock()
	call.From = b.self
	call.Cluster = b.cluster
	b.mu.Unlock()
	if call.anyCluster {
		call.Cluster = ""
	}
	var reply hello
	err := wire.Write(conn, call)
	if err == nil {
		err = wire.Read(conn, maxHello, &reply)
	}
	if err == nil {
		err = check(call, reply)
	}
	if err != nil {
		return fmt.Errorf("cannot talk to %s: %w", to.Addr, err)
	}
	conn.peer = reply.From
	return nil
}

func (b *Bus) answer(conn *Conn) {
	handler, err := b.admit(conn)
	b.strangers.remove(conn)
	if err != nil {
		_ = conn.Close() // The dialer has the reason, and a stranger's knock is not worth a log line.
		return
	}
	handler(conn, conn.peer)
}

func (b *Bus) admit(conn *Conn) (func(net.Conn, Peer), error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	var call hello
	if err := wire.Read(conn, maxHello, &call); err != nil {
		return nil, err
	}
	b.mu.Lock()
	reply := hello{From: b.self, Cluster: b.cluster}
	handler := b.handlers[call.Protocol]
	b.mu.Unlock()
	if handler != nil {
		reply.Protocol = call.Protocol
	}
	conn.peer = call.From
	if handler != nil && call.Brief {
		serve := handler
		handler = func(_ net.Conn, from Peer) { serve(&brief{conn: conn, parted: b.answer}, from) }
	}
	return handler, errors.Join(wire.Write(conn, reply), check(call, reply), conn.SetDeadline(time.Time{}))
}
