package consensus

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"skerry/internal/wake"

	"skerry/bus"
	"skerry/internal/wire"
)

// dialLeader finds the leader. Gossip alone can miss a change for half a
// minute, so a new leader also tells every node, and a node that has no leader asks the replicas.
func (m *Member) dialLeader(ctx context.Context) (net.Conn, error) {
	ctx, found := context.WithCancel(ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer found()
	asking.Go(func() { m.askForLeader(ctx) })
	for {
		changed := m.changes.next()
		if conn, err := m.dialHub(ctx); err == nil {
			return conn, nil
		}
		if !wake.On(ctx, changed, m.poll()/3) {
			return nil, ctx.Err()
		}
	}
}

// dialHub connects to the known leader. The stream is cut when a later one is known.
func (m *Member) dialHub(ctx context.Context) (net.Conn, error) {
	current, outdated := context.WithCancel(context.Background())
	m.mu.Lock()
	target := m.view
	m.hub = target
	m.leaveHub = outdated
	m.mu.Unlock()
	if target.Leader.ID == "" {
		return nil, bus.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	defer context.AfterFunc(current, cancel)()
	leader := m.locate(target.Leader.ID)
	conn, err := m.bus.Dial(ctx, leader, hubProtocol)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(current, func() { _ = conn.Close() })
	var served view
	err = errors.Join(conn.SetDeadline(time.Now().Add(rpcTimeout)), wire.Read(conn, maxCall, &served), conn.SetDeadline(time.Time{}))
	if err == nil {
		m.learn(served)
	}
	if err != nil || compareTerms(served, target) != 0 {
		return nil, errors.Join(bus.ErrDisconnected, err, conn.Close())
	}
	return conn, nil
}

// askForLeader keeps asking one replica after another, without waiting for any.
// It slows down, since a leader that is merely busy is not helped by it.
func (m *Member) askForLeader(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	offset := rand.IntN(1 << 10)
	for turn := 0; wake.After(ctx, time.Duration(min(turn+1, 4))*m.poll()); turn++ {
		var peers []bus.Peer
		for _, member := range m.members() {
			if member.Replica != "" && !member.Quiet() && member.ID != m.ID() {
				peers = append(peers, member.Peer)
			}
		}
		// Gossip may be the very thing that fails, so the replicas that the last leader named are asked too.
		for _, named := range peersOf(m.currentView().Replicas) {
			if named.ID != m.ID() && !slices.ContainsFunc(peers, func(p bus.Peer) bool { return p.ID == named.ID }) {
				peers = append(peers, m.locate(named.ID))
			}
		}
		for i := range min(2, len(peers)) { // One of them may be the leader that was lost.
			calls.Go(func() {
				if a, err := m.call(ctx, peers[(offset+2*turn+i)%len(peers)], call{Ask: askView}); err == nil {
					m.learn(a.View)
				}
			})
		}
	}
}

// refreshView covers a change between dialing a hub and subscribing to it.
func (m *Member) refreshView() {
	connects := m.client.Connects()
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-connects:
			ctx, cancel := context.WithTimeout(m.ctx, rpcTimeout)
			if data, err := m.client.Request(ctx, refreshSubject, nil); err == nil {
				m.hear(data)
			}
			cancel()
		}
	}
}

func (m *Member) serveHub(conn net.Conn, from bus.Peer) {
	term := m.currentTerm()
	if term == nil || wire.Write(conn, term.currentView()) != nil {
		_ = conn.Close()
		return
	}
	if m.gossip != nil {
		m.gossip.Meet(from)
	}
	term.Hub.Attach(term.attach(conn, from))
}

// Leader is the node that this one is connected to, if any.
func (m *Member) Leader() (bus.Peer, bool) {
	connected := m.client.Connected()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !connected || compareTerms(m.hub, m.view) != 0 {
		return bus.Peer{}, false
	}
	return m.hub.Leader, true
}
