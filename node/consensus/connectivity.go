package consensus

// A firewall or a wrong address can block one direction between the leader and a node. This file keeps what the leader
// knows of both directions, and finds the nodes that it cannot call. betterleader.go finds those that do not connect.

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
	// maxConnectedSilence is the silence after which a node no longer counts as connected to the leader.
	maxConnectedSilence = 2 * bus.PingInterval
	// unconnectedAfter is the silence after which that counts as a fault. It is far longer than a node needs to find a
	// leader that it can reach.
	unconnectedAfter = 8 * time.Second
	// quickPingTimeout is short enough for pings that are made while a call waits for its reply.
	quickPingTimeout = callTimeout / 2

	// addressesPerRound spreads the first check of a large cluster over a while.
	addressesPerRound = 16
	// failuresToBeUnreachable is how many pings in a row a node must miss.
	failuresToBeUnreachable = 2
	// maxFaults keeps a clusterInfo small. Further nodes are named once these are mended.
	maxFaults = 32
)

// connectivity is what the leader of one term knows of the network between it and each node.
type connectivity struct {
	termBegan time.Time

	mu sync.Mutex // It guards the fields below.
	// lastReceived is when each node last sent the hub something, by id.
	lastReceived map[string]time.Time
	// These are clusterInfo's lists of the same names.
	unconnected, unreachable []bus.Peer
}

func newConnectivity() *connectivity {
	return &connectivity{termBegan: time.Now(), lastReceived: map[string]time.Time{}}
}

// watch returns a node's connection to the hub, wrapped so that what the node sends is noted.
func (c *connectivity) watch(conn net.Conn, nodeID string) net.Conn {
	c.received(nodeID)
	return watchedConn{Conn: conn, connectivity: c, nodeID: nodeID}
}

// watchedConn is the result of watch.
type watchedConn struct {
	net.Conn
	connectivity *connectivity
	nodeID       string
}

func (c watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.connectivity.received(c.nodeID)
	}
	return n, err
}

func (c *connectivity) received(nodeID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastReceived[nodeID] = time.Now()
}

// silence returns for how long a node has sent the hub nothing. That is at most the age of the term.
func (c *connectivity) silence(nodeID string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(cmp.Or(c.lastReceived[nodeID], c.termBegan))
}

// connected reports whether a node has sent the hub something lately.
func (c *connectivity) connected(nodeID string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.lastReceived[nodeID]) < maxConnectedSilence
}

func (c *connectivity) faults() (unconnected, unreachable []bus.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unconnected, c.unreachable
}

func (c *connectivity) setUnconnected(peers []bus.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unconnected = peers[:min(len(peers), maxFaults)]
}

func (c *connectivity) setUnreachable(peers []bus.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreachable = peers[:min(len(peers), maxFaults)]
}

// pingAll pings the peers at the same time, and sorts them by whether they answer.
func (m *Member) pingAll(ctx context.Context, peers []bus.Peer, timeout time.Duration) (answered, missed []bus.Peer) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	errs := make([]error, len(peers))
	var pings sync.WaitGroup
	for i, peer := range peers {
		pings.Go(func() { errs[i] = m.ping(ctx, peer) })
	}
	pings.Wait()
	for i, peer := range peers {
		if errs[i] == nil {
			answered = append(answered, peer)
		} else {
			missed = append(missed, peer)
		}
	}
	return answered, missed
}

// watchAddresses finds the nodes that connect to the leader but take no connection at the address that they advertise,
// which srun and `skerry logs` need. It runs until the term ends.
func (t *Term) watchAddresses() {
	m := t.member
	failures := map[bus.Peer]int{} // For each address that has been tried, this many pings in a row have failed.
	for wake.After(t.ctx, 2*m.intervals.poll) {
		connected := slices.DeleteFunc(m.members(), func(member gossip.Member) bool {
			return member.ID == m.ID() || !t.connectivity.connected(member.ID)
		})
		answered, missed := m.pingAll(t.ctx, addressesToCheck(connected, failures), callTimeout)
		for _, peer := range answered {
			failures[peer] = 0
		}
		var unreachable []bus.Peer
		for _, peer := range missed {
			failures[peer]++
			if failures[peer] >= failuresToBeUnreachable && t.connectivity.connected(peer.ID) {
				unreachable = append(unreachable, peer)
			}
		}
		t.connectivity.setUnreachable(unreachable)
	}
}

// addressesToCheck picks the nodes to ping in this round. Each address is tried once, and again while it fails or
// gossip takes its node for down. It also drops the nodes that are no longer connected from failures.
func addressesToCheck(connected []gossip.Member, failures map[bus.Peer]int) []bus.Peer {
	current := map[bus.Peer]bool{}
	var due []bus.Peer
	for _, member := range connected {
		current[member.Peer] = true
		failed, tried := failures[member.Peer]
		inDoubt := !tried || member.Down()
		if failed > 0 || (inDoubt && len(due) < addressesPerRound) {
			due = append(due, member.Peer)
		}
	}
	maps.DeleteFunc(failures, func(peer bus.Peer, _ int) bool { return !current[peer] })
	return due
}

// Unreachable reports whether the leader cannot connect to this node, which should then take no work.
func (m *Member) Unreachable() bool {
	return slices.Contains(m.currentInfo().Unreachable, m.bus.Self())
}
