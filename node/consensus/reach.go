package consensus

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wake"
)

const (
	// unheardAfter is the silence after which a node no longer counts as connected to the leader.
	unheardAfter = 2 * bus.PingInterval
	// detachedAfter is far longer than a node needs to find a leader that it can reach.
	detachedAfter = 8 * time.Second
	// probeTimeout leaves time for the answer to a call that asks for probes.
	probeTimeout = rpcTimeout / 2

	// addressesPerRound spreads the first check of a large cluster over a while.
	addressesPerRound = 16
	// maxFaults keeps a view small. The other nodes are named once these are mended.
	maxFaults = 32
)

// reach is what a leader knows of the network between it and each node, by the node's id.
type reach struct {
	began time.Time

	mu          sync.Mutex
	heard       map[string]time.Time
	detached    []bus.Peer
	unreachable []bus.Peer
}

func newReach() *reach { return &reach{began: time.Now(), heard: map[string]time.Time{}} }

func (r *reach) hear(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard[id] = time.Now()
}

// silence is how long a node has sent the hub nothing, in this term.
func (r *reach) silence(id string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(cmp.Or(r.heard[id], r.began))
}

func (r *reach) connected(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.heard[id]) < unheardAfter
}

func (r *reach) faults() (detached, unreachable []bus.Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.detached, r.unreachable
}

// report sets one of the lists that faults returns.
func (r *reach) report(list *[]bus.Peer, peers []bus.Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = peers[:min(len(peers), maxFaults)]
}

// heardConn notes when its node last sent something.
type heardConn struct {
	net.Conn
	reach *reach
	id    string
}

func (c heardConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.reach.hear(c.id)
	}
	return n, err
}

// attach watches a node's connection to the hub.
func (t *Term) attach(conn net.Conn, from bus.Peer) net.Conn {
	t.reach.hear(from.ID)
	t.r.member.changes.fire() // It may now be enlisted.
	return heardConn{conn, t.reach, from.ID}
}

// probe calls the peers side by side, and sorts them by whether they answer.
func (m *Member) probe(ctx context.Context, peers []bus.Peer, timeout time.Duration) (reached, missed []bus.Peer) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	failures := make([]error, len(peers))
	var calls sync.WaitGroup
	for i, peer := range peers {
		calls.Go(func() { _, failures[i] = m.call(ctx, peer, call{Ask: askView}) })
	}
	calls.Wait()
	for i, peer := range peers {
		if failures[i] == nil {
			reached = append(reached, peer)
		} else {
			missed = append(missed, peer)
		}
	}
	return reached, missed
}

// watchAddresses finds nodes that connect to the leader but take no connection at the address that they advertise.
// srun and `skerry logs` need that. It tries each address once, and again while it fails or gossip misses its node.
func (t *Term) watchAddresses() {
	m := t.r.member
	failures := map[bus.Peer]int{} // In a row, for each that has been tried.
	for wake.After(t.ctx, 2*m.poll()) {
		members := slices.DeleteFunc(m.members(), func(member gossip.Member) bool {
			return member.ID == m.ID() || !t.reach.connected(member.ID)
		})
		current := map[bus.Peer]bool{}
		var due []bus.Peer
		for _, member := range members {
			current[member.Peer] = true
			count, tried := failures[member.Peer]
			if count > 0 || (!tried || member.Quiet()) && len(due) < addressesPerRound {
				due = append(due, member.Peer)
			}
		}
		maps.DeleteFunc(failures, func(peer bus.Peer, _ int) bool { return !current[peer] })
		reached, missed := m.probe(t.ctx, due, rpcTimeout)
		for _, peer := range reached {
			failures[peer] = 0
		}
		var unreachable []bus.Peer
		for _, peer := range missed {
			failures[peer]++
			if failures[peer] > 1 && t.reach.connected(peer.ID) {
				unreachable = append(unreachable, peer)
			}
		}
		t.reach.report(&t.reach.unreachable, unreachable)
	}
}

// Unreachable reports whether the leader cannot connect to this node, which should then take no work.
func (m *Member) Unreachable() bool {
	return slices.Contains(m.currentView().Unreachable, m.bus.Self())
}
