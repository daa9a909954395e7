package consensus

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/singleflight"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wake"
	"skerry/node/consensus/datadir"
)

// Member is this node's part in the cluster. It is safe for concurrent use.
type Member struct {
	config    Config
	intervals intervals
	log       *slog.Logger
	raftLog   hclog.Logger
	dir       *datadir.Dir
	bus       *bus.Bus
	gossip    *gossip.Gossip // It is nil in a cluster of one.
	client    *bus.Client

	terms  chan *Term
	failed chan error
	// changes is notified when the members, the seeds, the cluster info or the replica change.
	changes wake.Broadcast
	// grace is the time.Duration from SetGrace.
	grace atomic.Int64
	// confirmations lets the callers of ConfirmedStatus share one request to the leader.
	confirmations singleflight.Group

	ctx       context.Context // Close ends it, and then waits for the workers.
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	closeOnce sync.Once

	// lifecycleMu is held while the node changes its cluster, or makes, opens, closes or gives up its replica.
	// It guards emptySnapshot, and is taken before mu.
	lifecycleMu sync.Mutex
	// emptySnapshot is the FSM's state before any entry. It is nil until the node first has a replica.
	emptySnapshot []byte

	// mu guards the rest.
	mu sync.Mutex
	// info is the latest that the node has learned.
	info clusterInfo
	// dialedInfo is what info was when the client last dialed a hub. leaveHub, if set, cuts that connection.
	dialedInfo clusterInfo
	leaveHub   context.CancelFunc
	// replica is nil unless raft runs here, and term is nil unless this node leads.
	replica *replica
	term    *Term
	// gaveWayAt is when this node last gave the lead to a voter that was better placed.
	gaveWayAt time.Time
	// soloMeta takes the place of gossip's Meta in a cluster of one.
	soloMeta gossip.Meta
	// otherClusterNodes holds the nodes of other clusters that were in touch lately, by name.
	otherClusterNodes map[string]otherClusterNode
	// foundingWait says what founding waits for.
	foundingWait string
	// wrongAddress says that a seed advertises an address which this node cannot reach, if one does.
	wrongAddress string
	// diskErr is why the last write to the data directory failed, until one succeeds.
	diskErr error
	// damage is why the replica on disk does not run. See keepDamagedReplica.
	damage error
}

// SetGrace sets how long a voter may be silent before it is replaced.
func (m *Member) SetGrace(grace time.Duration) { m.grace.Store(int64(grace)) }

func (m *Member) gracePeriod() time.Duration { return time.Duration(m.grace.Load()) }

// Bus returns the node's port, for protocols of the caller's own.
func (m *Member) Bus() *bus.Bus { return m.bus }

// ID returns the node's id, which is new only when its data directory is.
func (m *Member) ID() string { return m.dir.Identity().ID }

// Client returns the connection to whichever node leads, this one included. The Member closes it.
func (m *Member) Client() *bus.Client { return m.client }

// Terms delivers a Term each time this node comes to lead. By then the FSM has applied all earlier entries.
// The caller must receive, or the cluster goes unserved.
func (m *Member) Terms() <-chan *Term { return m.terms }

// Failed receives the reason if the node cannot go on: another machine has its name, or its state is damaged and cannot
// be had again. The caller should close the Member and exit.
func (m *Member) Failed() <-chan error { return m.failed }

// fail keeps only the first reason.
func (m *Member) fail(err error) {
	select {
	case m.failed <- err:
	default:
	}
}

// currentReplica returns nil unless raft runs on this node.
func (m *Member) currentReplica() *replica {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.replica
}

// currentTerm returns nil unless this node leads.
func (m *Member) currentTerm() *Term {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.term
}

func (m *Member) setTerm(t *Term) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.term = t
}

// Close hands the lead to another node if it can, and stops.
func (m *Member) Close() {
	m.closeOnce.Do(func() {
		if r := m.currentReplica(); r != nil {
			r.handOver()
		}
		m.shutDown()
	})
}

// shutDown stops every part that has been started, with no handover.
func (m *Member) shutDown() {
	m.cancel()
	if m.client != nil {
		m.client.Close()
	}
	m.workers.Wait()
	m.lifecycleMu.Lock()
	m.closeReplica()
	m.lifecycleMu.Unlock()
	if m.gossip != nil {
		m.gossip.Close()
	}
	if m.bus != nil {
		m.bus.Close()
	}
	m.dir.Close()
}
