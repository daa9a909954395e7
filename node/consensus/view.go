package consensus

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"skerry/bus"
	"skerry/job/wire"
)

const (
	hubProtocol = "hub"

	viewSubject    = "cluster.view"    // The leader publishes its view.
	forgetSubject  = "cluster.forget"  // The leader publishes the name of a removed node.
	refreshSubject = "cluster.refresh" // A node asks for the view.
	lookupSubject  = "cluster.lookup"  // A node asks where another is.
)

// Replica is a node that holds a copy of the state.
type Replica struct {
	bus.Peer
	Voter bool `json:"voter,omitempty"`
}

func peersOf(replicas []Replica) (peers []bus.Peer) {
	for _, replica := range replicas {
		peers = append(peers, replica.Peer)
	}
	return peers
}

// view is who leads and who replicates, as a leader last said. A hint has no Serial and no Replicas.
type view struct {
	Cluster  string    `json:"cluster,omitempty"`
	Epoch    uint64    `json:"epoch,omitempty"`
	Term     uint64    `json:"term,omitempty"`
	Serial   uint64    `json:"serial,omitempty"` // Orders the views of one term.
	Leader   bus.Peer  `json:"leader"`
	Replicas []Replica `json:"replicas,omitempty"`
	Stalled  []string  `json:"stalled,omitempty"` // The voters that take no entries.
}

func compareTerms(a, b view) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Term, b.Term))
}

func (m *Member) currentView() view {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view
}

// learn keeps the newer view. It must not block, since gossip and the hub call it.
func (m *Member) learn(v view) {
	m.mu.Lock()
	defer m.mu.Unlock()
	foreign := v.Cluster == "" || m.view.Cluster != "" && v.Cluster != m.view.Cluster
	if foreign {
		return
	}
	if cmp.Or(compareTerms(v, m.view), cmp.Compare(v.Serial, m.view.Serial)) <= 0 {
		// A blank node that has found no leader can at least say which voters it waits for.
		if len(m.view.Replicas) == 0 && v.Epoch == m.view.Epoch {
			m.view.Replicas = v.Replicas
		}
		return
	}
	if len(v.Replicas) == 0 {
		v.Replicas = m.view.Replicas
	}
	m.view = v
	if m.leaveHub != nil && compareTerms(v, m.hub) > 0 {
		m.leaveHub() // The old leader may be frozen or cut off, and would never hang up.
	}
	m.changes.fire()
}

func (m *Member) hear(data []byte) {
	var v view
	if wire.Unmarshal(data, &v) == nil {
		m.learn(v)
	}
}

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
		if !pause(ctx, changed, m.poll()/3) {
			return nil, ctx.Err()
		}
	}
}

// dialHub connects to the known leader. The stream is cut when a later one is known.
func (m *Member) dialHub(ctx context.Context) (net.Conn, error) {
	current, outdated := context.WithCancel(context.Background())
	m.mu.Lock()
	target := m.view
	m.hub, m.leaveHub = target, outdated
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
	for turn := 0; pause(ctx, nil, time.Duration(min(turn+1, 4))*m.poll()); turn++ {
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
	term.Hub.Attach(conn)
}

// locate gives the latest known name and address of the node with this id.
func (m *Member) locate(id string) bus.Peer {
	if self := m.bus.Self(); self.ID == id {
		return self
	}
	if m.gossip != nil {
		if member, ok := m.gossip.LookupID(id); ok {
			return member.Peer
		}
	}
	known := m.currentView()
	peers := append(peersOf(known.Replicas), known.Leader)
	if i := slices.IndexFunc(peers, func(p bus.Peer) bool { return p.ID == id }); i >= 0 {
		return peers[i]
	}
	return bus.Peer{ID: id, Name: id}
}

// Lookup finds a node by name, also one that has gone quiet. If gossip has not
// brought word of it, a node that does not lead asks the leader, for up to a second.
func (m *Member) Lookup(name string) (bus.Peer, bool) {
	if m.gossip == nil {
		return m.bus.Self(), name == m.config.Name
	}
	member, known := m.gossip.Lookup(name)
	if known && !member.Quiet() || m.currentTerm() != nil {
		return member.Peer, known
	}
	ctx, cancel := context.WithTimeout(m.ctx, time.Second)
	defer cancel()
	var peer bus.Peer
	if data, err := m.client.Request(ctx, lookupSubject, []byte(name)); err == nil && wire.Unmarshal(data, &peer) == nil && peer.ID != "" {
		return peer, true
	}
	return member.Peer, known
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

// Replicas lists the nodes that hold the state, voters first. This one may be among them.
func (m *Member) Replicas() []bus.Peer {
	var peers []bus.Peer
	for _, replica := range m.currentView().Replicas {
		peers = append(peers, m.locate(replica.ID))
	}
	return peers
}
