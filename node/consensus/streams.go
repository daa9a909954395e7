package consensus

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/internal/wire"
)

// streams is raft's listener and dialer. Closing it also cuts every connection.
type streams struct {
	r        *replica
	accepted chan net.Conn

	mu   sync.Mutex
	open map[*stream]struct{} // Nil once closed.
}

type stream struct {
	net.Conn
	owner *streams
}

func (s *stream) Close() error {
	s.owner.mu.Lock()
	delete(s.owner.open, s)
	s.owner.mu.Unlock()
	return s.Conn.Close()
}

func (s *streams) track(conn net.Conn) net.Conn {
	tracked := &stream{conn, s}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		_ = conn.Close()
	} else {
		s.open[tracked] = struct{}{}
	}
	return tracked
}

func (s *streams) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tracked := range s.open {
		_ = tracked.Conn.Close()
	}
	s.open = nil
	return nil
}

func (s *streams) Addr() net.Addr {
	return &net.UnixAddr{Net: raftProtocol, Name: string(raftAddress(s.r.id, s.r.member.ID()))}
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.r.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Dial first names the replica that it wants, because raft never checks who
// answers. Otherwise a wiped voter would vote as its old self, and could elect
// a leader that lacks acknowledged entries.
func (s *streams) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.r.ctx, timeout)
	defer cancel()
	replica, node := splitAddress(address)
	conn, err := s.r.member.bus.Dial(ctx, s.r.member.locate(node), raftProtocol)
	if err != nil {
		return nil, err
	}
	conn = s.track(conn)
	if err := wire.Write(conn, replica); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func (m *Member) serveRaft(conn net.Conn, _ bus.Peer) {
	var wanted string
	err := errors.Join(conn.SetDeadline(time.Now().Add(rpcTimeout)), wire.Read(conn, maxCall, &wanted), conn.SetDeadline(time.Time{}))
	if r := m.currentReplica(); err == nil && r != nil && r.id == wanted {
		conn = r.transport.streams.track(conn)
		select {
		case r.transport.streams.accepted <- conn:
			return
		case <-r.ctx.Done():
		}
	}
	_ = conn.Close()
}
