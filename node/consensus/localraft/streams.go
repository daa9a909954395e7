package localraft

// Raft never checks who answers at an address. A node whose replica was wiped would therefore vote as its old self, and
// could elect a leader that lacks acknowledged entries. So each of raft's connections begins with the id of the replica
// that the dialer wants, and a node that has another closes it.

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/connset"
	"skerry/internal/wire"
	"skerry/node/consensus/storage"
)

// maxReplicaIDSize bounds the first frame.
const maxReplicaIDSize = 1 << 10

// Serve gives a connection from another node's Config.Dial to the instance that the dialer wants, or closes it.
// The function current returns the instance that runs on this node now, or nil.
func Serve(conn net.Conn, current func() *Instance) {
	var wanted raft.ServerID
	err := wire.ReadWithin(conn, rpcTimeout, maxReplicaIDSize, &wanted)
	in := current()
	if err != nil || in == nil || in.id != wanted {
		_ = conn.Close()
		return
	}
	streams := in.transport.streams
	tracked := streams.conns.Add(conn)
	select {
	case streams.incoming <- &servedConn{Conn: tracked}:
	case <-in.ctx.Done():
		_ = tracked.Close()
	}
}

// streamLayer is a raft.StreamLayer: raft's listener and dialer.
type streamLayer struct {
	instance *Instance
	incoming chan net.Conn
	conns    connset.Set
}

func newStreamLayer(in *Instance) *streamLayer {
	return &streamLayer{instance: in, incoming: make(chan net.Conn)}
}

func (s *streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.instance.ctx, timeout)
	defer cancel()
	replicaID, nodeID := storage.SplitServerAddress(address)
	conn, err := s.instance.config.Dial(ctx, nodeID)
	if err != nil {
		return nil, err
	}
	tracked := s.conns.Add(conn)
	if err := wire.Write(tracked, replicaID); err != nil {
		return nil, errors.Join(err, tracked.Close())
	}
	return &dialedConn{Conn: tracked}, nil
}

func (s *streamLayer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.instance.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Addr returns this replica's address. Raft uses only its text, so any kind of net.Addr would do.
func (s *streamLayer) Addr() net.Addr {
	address := storage.ServerAddress(string(s.instance.id), s.instance.config.NodeID)
	return &net.UnixAddr{Net: "raft", Name: string(address)}
}

// Close also closes every connection, which raft would leave open.
func (s *streamLayer) Close() error {
	s.conns.Close()
	return nil
}
