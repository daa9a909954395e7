package bus

// NATS takes a connection only from its own listener, or as a pipe of its own making. So the hub copies between each
// node's stream and such a pipe. Most of them carry only heartbeats, and the leader has two relays for each node.

import (
	"net"
	"sync"
)

const (
	// idleRelayBytes holds a heartbeat or its answer. A relay keeps only this much while it waits.
	idleRelayBytes = 512
	// busyRelayBytes is half of a TLS record. With whole ones, each node's tunnel would make its buffer for bulk reads.
	busyRelayBytes = 8 << 10
)

var busyRelayBuffers = sync.Pool{New: func() any { return new([busyRelayBytes]byte) }}

// relay copies one direction, and then closes both connections, which ends the other direction too.
// However it ends, the client reconnects.
func relay(to, from net.Conn) {
	idle := make([]byte, idleRelayBytes)
	for {
		filled, err := copyOnce(to, from, idle)
		if filled && err == nil {
			err = copyBurst(to, from)
		}
		if err != nil {
			break
		}
	}
	_ = to.Close()
	_ = from.Close()
}

// copyBurst copies through a borrowed buffer, until a read shows that no more is waiting.
func copyBurst(to, from net.Conn) error {
	buffer := busyRelayBuffers.Get().(*[busyRelayBytes]byte)
	defer busyRelayBuffers.Put(buffer)
	for {
		filled, err := copyOnce(to, from, buffer[:])
		if !filled || err != nil {
			return err
		}
	}
}

// copyOnce passes on what one read brings, and reports whether that filled the buffer.
func copyOnce(to, from net.Conn, buffer []byte) (filled bool, err error) {
	n, readErr := from.Read(buffer)
	if n > 0 {
		if _, err := to.Write(buffer[:n]); err != nil {
			return false, err
		}
	}
	return n == len(buffer), readErr
}
