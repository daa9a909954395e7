// Package connset keeps track of open connections, so that their owner can close them all when it stops.
package connset

import (
	"maps"
	"net"
	"slices"
	"sync"
)

// Set holds connections until they are closed. Its zero value is an empty set.
type Set struct {
	mu     sync.Mutex
	conns  map[*Conn]struct{}
	closed bool
}

// Conn is a connection that leaves its set when it is closed.
type Conn struct {
	net.Conn
	set *Set
}

// Add returns a connection to use in place of conn. If the set is closed, so is that connection.
func (s *Set) Add(conn net.Conn) *Conn {
	tracked := &Conn{Conn: conn, set: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		_ = conn.Close()
		return tracked
	}
	if s.conns == nil {
		s.conns = map[*Conn]struct{}{}
	}
	s.conns[tracked] = struct{}{}
	return tracked
}

// List returns the open connections, in no particular order.
func (s *Set) List() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// Close closes every connection in the set, and any that is added later. Whichever of several callers returns, all
// the connections are closed by then.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for tracked := range s.conns {
		_ = tracked.Conn.Close()
	}
	s.conns = nil
}

// Close closes the connection and takes it out of its set.
func (c *Conn) Close() error {
	c.set.mu.Lock()
	delete(c.set.conns, c)
	c.set.mu.Unlock()
	return c.Conn.Close()
}
