package consensus

// This file keeps every node connected to the leader's hub.
//
// A node learns of a new leader in three ways. The leader sends it packets as it opens its term. Gossip says so, but
// can take half a minute. And a node that has no leader asks the replicas.

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
)

const (
	// replicasAskedAtOnce is two because one of them may be the leader that was lost.
	replicasAskedAtOnce = 2
	// maxPollsBetweenAsks is how far the asking slows down. A leader that is merely busy is not helped by it.
	maxPollsBetweenAsks = 4
)

// Leader returns the node that this one is connected to, if that is the latest leader that it knows of.
func (m *Member) Leader() (bus.Peer, bool) {
	connected := m.client.Connected()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !connected || compareLeaders(m.dialedInfo, m.info) != 0 {
		return bus.Peer{}, false
	}
	return m.dialedInfo.Leader, true
}

// dialLeader is the client's dial function. It tries until it has a stream to the leader's hub, or ctx ends.
func (m *Member) dialLeader(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	asking.Go(func() { m.askReplicasForLeader(ctx) })
	for {
		changed := m.changes.Next()
		if conn, err := m.dialHub(ctx); err == nil {
			return conn, nil
		}
		if !wake.On(ctx, changed, m.intervals.redial) {
			return nil, ctx.Err()
		}
	}
}

// dialHub makes one attempt to connect to the known leader. Learning of a later leader ends the attempt, or closes the
// stream that it has made.
func (m *Member) dialHub(ctx context.Context) (net.Conn, error) {
	stillLatest, leaveHub := context.WithCancel(context.Background())
	m.mu.Lock()
	target := m.info
	m.dialedInfo = target
	m.leaveHub = leaveHub
	m.mu.Unlock()
	if target.Leader.ID == "" {
		return nil, bus.ErrDisconnected
	}

	dialCtx, cancelDial := context.WithTimeout(ctx, callTimeout)
	defer cancelDial()
	stopWatching := context.AfterFunc(stillLatest, cancelDial)
	defer stopWatching()
	conn, err := m.bus.Dial(dialCtx, m.peerByID(target.Leader.ID), hubProtocol)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(stillLatest, func() { _ = conn.Close() })

	var served clusterInfo
	if err := wire.ReadWithin(conn, callTimeout, maxFrameSize, &served); err != nil {
		return nil, errors.Join(bus.ErrDisconnected, err, conn.Close())
	}
	m.learn(served)
	if compareLeaders(served, target) != 0 {
		// That node leads in another term than was expected. The next attempt knows of it.
		return nil, errors.Join(bus.ErrDisconnected, conn.Close())
	}
	return conn, nil
}

// serveHub is the other end of dialHub. A node that does not lead closes the stream.
func (m *Member) serveHub(conn net.Conn, from bus.Peer) {
	term := m.currentTerm()
	if term == nil {
		_ = conn.Close()
		return
	}
	if err := wire.Write(conn, term.publishedInfo()); err != nil {
		_ = conn.Close()
		return
	}
	if m.gossip != nil {
		m.gossip.JoinOnce(from)
	}
	watched := term.connectivity.watch(conn, from.ID)
	m.changes.Notify() // The autopilot may now use this node.
	term.Hub.Attach(watched)
}

// askReplicasForLeader goes round the replicas until ctx ends, and learns what they know. It waits for no reply before
// it asks the next.
func (m *Member) askReplicasForLeader(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	next := rand.IntN(1 << 10) // Nodes start at different replicas, to spread the load.
	pause := time.Duration(0)
	for {
		pause = min(pause+m.intervals.poll, maxPollsBetweenAsks*m.intervals.poll)
		if !wake.After(ctx, pause) {
			return
		}
		replicas := m.replicasToAsk()
		for i := range min(replicasAskedAtOnce, len(replicas)) {
			replica := replicas[(next+i)%len(replicas)]
			calls.Go(func() {
				if rep, err := m.call(ctx, replica, request{Method: methodInfo}); err == nil {
					m.learn(rep.Info)
				}
			})
		}
		next += replicasAskedAtOnce
	}
}

// replicasToAsk lists the other nodes that have a replica according to gossip. Gossip may be the very thing that fails,
// so it adds those that the last leader named.
func (m *Member) replicasToAsk() []bus.Peer {
	var peers []bus.Peer
	for _, member := range m.members() {
		if member.ReplicaID != "" && !member.Down() && member.ID != m.ID() {
			peers = append(peers, member.Peer)
		}
	}
	for _, named := range m.currentInfo().Replicas {
		listed := slices.ContainsFunc(peers, func(p bus.Peer) bool { return p.ID == named.ID })
		if !listed && named.ID != m.ID() {
			peers = append(peers, m.peerByID(named.ID))
		}
	}
	return peers
}

// refreshInfoOnConnect asks each new hub for its info, until the member stops. An info that was published between the
// dial and the subscription would otherwise be missed.
func (m *Member) refreshInfoOnConnect() {
	connects := m.client.Connects()
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-connects:
		}
		ctx, cancel := context.WithTimeout(m.ctx, callTimeout)
		data, err := m.client.Request(ctx, refreshSubject, nil)
		cancel()
		if err == nil {
			m.learnEncoded(data)
		}
	}
}
