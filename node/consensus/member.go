// Package consensus makes a node part of a cluster that agrees on one log.
//
// [Start] is the way in. Every node gossips, and keeps a [bus.Client] connected
// to the leader. A few, chosen by the leader, are replicas: they run raft and
// feed committed entries to the [FSM]. A replica that wins an election gets
// a [Term], through which it serves the others and commits entries.
//
// A node and its replica have separate random ids. The node's lasts as long as
// its data directory. The replica's lasts as long as its log and vote, so a
// replica that has lost either can never pass for its old self.
package consensus

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"skerry/bus"
	"skerry/gossip"
)

// DefaultPort is the cluster's port, for TCP and UDP.
const DefaultPort = 7680

const defaultTimeout = 700 * time.Millisecond

// maxLabel keeps the name and version within what gossip can carry.
const maxLabel = 128

// FSM is the replicated state. Apply, Snapshot and Restore are called one at a time.
type FSM interface {
	// Apply must depend on nothing but the state and the entry. It may keep the entry, but not change it.
	Apply(index uint64, entry []byte) any

	// Snapshot captures the state. The function that it returns runs while later entries are applied.
	Snapshot() func(io.Writer) error

	// Restore replaces the state. When the node stops being a replica, it is
	// given the snapshot that the machine made before its first entry.
	Restore(io.Reader) error

	// Ready reports whether the replica holds all that a leader needs. Until then it gets no vote.
	Ready() bool

	// Unused reports whether the state has never held anything that would be missed, and Uses whether an entry
	// may add such a thing. The nodes of an unused cluster leave it for one that was recovered.
	Unused() bool
	Uses(entry []byte) bool

	// Problems says what an operator should know about this copy, on the node of that name. It must not block.
	Problems(node string) []string
}

// Config describes the local node.
type Config struct {
	Dir     string // This package keeps lock, node.json* and raft* in it, and leaves the rest alone.
	Cluster string // The cluster's name, for the log.
	Name    string
	Secret  []byte   // Empty makes a cluster of one, with no network.
	Peers   []string // HOST or HOST:PORT. The first three are the founders.
	Listen  string   // HOST:PORT. Empty means every address, at Port.
	Port    int      // Zero means DefaultPort.
	Network string   // A CIDR that chooses the address to advertise.
	Voter   bool     // The node may hold a vote.
	Version string   // Of the release, for Status.
	Format  int      // The highest data format that the Machine reads, for Status.
	FSM     FSM

	// OnReplica, if set, is called once, before the Machine is first used.
	OnReplica func() error

	// OnDiverged, if set, is called when the cluster has been recovered from
	// another node's state. What this node has derived from its own log, such as
	// history, may never have happened, and must be dropped. It is called only
	// after OnReplica, and while no entry is being applied.
	OnDiverged func() error

	Timeout time.Duration // Of silence from the leader before an election. Zero means 700 ms.
	Grace   time.Duration // Until SetGrace is called. Zero means 2 minutes.
	Log     *slog.Logger
}

// Member is this node's part in the cluster.
type Member struct {
	config  Config
	log     *slog.Logger
	dir     *dataDir
	bus     *bus.Bus
	gossip  *gossip.Gossip // Nil in a cluster of one.
	client  *bus.Client
	terms   chan *Term
	failed  chan error
	changes signal // Of the members, the seeds, the view or the replica.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	closing sync.Once
	grace   atomic.Int64
	// confirming lets callers of ConfirmedStatus share one question to the leader.
	confirming singleflight.Group

	// lifecycle is held while the replica or the cluster id changes, and is taken before mu.
	lifecycle sync.Mutex
	blank     []byte // The Machine's first snapshot; nil until it has been a replica.

	mu       sync.Mutex
	view     view
	hub      view               // Of the hub that the client last dialed.
	leaveHub context.CancelFunc // Cuts the connection to that hub.
	replica  *replica
	term     *Term
	founding string               // What founding waits for.
	diskErr  error                // Why the last write failed, until one succeeds.
	damage   error                // Why the replica on disk does not run. See holdDamaged.
	misroute string               // Says that a peer advertises an address which this node cannot reach.
	yielded  time.Time            // When it last gave the lead to a voter that was better placed.
	meta     gossip.Meta          // Of a cluster of one.
	foreign  map[string]encounter // By name, the nodes of other clusters that were met lately.
}

// Start joins the cluster, or founds it when that is safe. It does not wait for a leader.
func Start(config Config) (*Member, error) {
	config.Port = cmp.Or(config.Port, DefaultPort)
	config.Listen = cmp.Or(config.Listen, net.JoinHostPort("", strconv.Itoa(config.Port)))
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	config.Grace = cmp.Or(config.Grace, 2*time.Minute)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.Version = config.Version[:min(len(config.Version), maxLabel)]
	if config.Name == "" || len(config.Name) > maxLabel {
		return nil, fmt.Errorf("a node's name must have 1 to %d bytes, and %q has %d", maxLabel, config.Name, len(config.Name))
	}
	dir, err := openDataDir(config.Dir)
	if err != nil {
		return nil, err
	}
	m := &Member{config: config, log: config.Log, dir: dir, terms: make(chan *Term), failed: make(chan error, 1)}
	m.meta = gossip.Meta{Version: config.Version, Format: config.Format, Voter: true}
	m.foreign = map[string]encounter{}
	if dir.mended != nil {
		m.log.Error("this node's identity was restored from its spare copy", "file", dir.identityPath(), "error", dir.mended)
	}
	m.SetGrace(config.Grace)
	m.ctx, m.stop = context.WithCancel(context.Background())
	if err := m.start(); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Member) start() (err error) {
	if err := m.dir.admit(m.alone()); err != nil {
		return err
	}
	self := m.dir.identity()
	m.view = view{Cluster: self.Cluster, Epoch: self.Epoch, Replicas: self.Replicas}
	m.bus, err = bus.Listen(bus.Config{Secret: m.config.Secret, ID: self.ID, Name: m.config.Name, Addr: m.config.Listen})
	if err != nil {
		return err
	}
	m.bus.SetCluster(self.Cluster)
	if !m.alone() {
		if err := m.startGossip(self); err != nil {
			return err
		}
	}
	m.bus.Handle(raftProtocol, m.serveRaft)
	m.bus.Handle(hubProtocol, m.serveHub)
	if m.dir.hasReplica() {
		m.lifecycle.Lock()
		err := m.resumeReplica()
		m.lifecycle.Unlock()
		if err != nil {
			return err
		}
	}
	m.bus.Handle(callProtocol, m.serveCall)
	m.client = bus.NewClient(m.dialLeader)
	if err := m.client.Subscribe(viewSubject, func(data []byte, _ func([]byte)) { m.hear(data) }); err != nil {
		return err
	}
	if err := m.client.Subscribe(forgetSubject, func(name []byte, _ func([]byte)) { m.forget(string(name)) }); err != nil {
		return err
	}
	m.workers.Go(m.watch)
	m.workers.Go(m.refreshView)
	m.workers.Go(m.found)
	m.workers.Go(m.tendReplica)
	if m.gossip != nil {
		m.bus.Handle(meetProtocol, m.serveMeeting)
		m.workers.Go(m.watchPeers)
	}
	return nil
}

func (m *Member) startGossip(self identity) (err error) {
	var network netip.Prefix
	if m.config.Network != "" {
		network, err = netip.ParsePrefix(m.config.Network)
		if err != nil {
			return fmt.Errorf("the network %q is not like 10.1.0.0/16", m.config.Network)
		}
	}
	m.gossip, err = gossip.Start(gossip.Config{
		Bus:     m.bus,
		Peers:   m.config.Peers,
		Port:    m.config.Port,
		Network: network,
		Meta: gossip.Meta{
			Version: m.config.Version, Format: m.config.Format, Voter: m.config.Voter,
			Cluster: self.Cluster, Epoch: self.Epoch, Replica: m.dir.replicaID(),
		},
		Changed: m.changes.fire,
		Heard:   m.hear,
		Probe:   m.poll() * 10 / 7,
		Log:     m.log,
	})
	if err == nil {
		m.gossip.Remember(peersOf(self.Replicas))
	}
	return err
}

// SetGrace sets how long a voter may be silent before it is replaced.
func (m *Member) SetGrace(grace time.Duration) { m.grace.Store(int64(grace)) }

// poll paces the loops that look for news. A long timeout makes a node slow to give up on others, not to find them.
func (m *Member) poll() time.Duration { return min(m.config.Timeout, defaultTimeout) }

func (m *Member) alone() bool { return len(m.config.Secret) == 0 }

// Bus is the node's port, for protocols of the caller's own.
func (m *Member) Bus() *bus.Bus { return m.bus }

// ID is the node's id, which is new only when its data directory is.
func (m *Member) ID() string { return m.dir.identity().ID }

// Client is the connection to whichever node leads, this one included. The Member closes it.
func (m *Member) Client() *bus.Client { return m.client }

// Terms delivers a Term each time this node comes to lead. By then the Machine
// has applied all earlier entries. The caller must receive, or the cluster goes unserved.
func (m *Member) Terms() <-chan *Term { return m.terms }

// Failed receives the reason if the node cannot go on: another machine has its
// name, or its state is damaged and cannot be had again. The caller should close it and exit.
func (m *Member) Failed() <-chan error { return m.failed }

func (m *Member) fail(err error) {
	select {
	case m.failed <- err:
	default:
	}
}

// Close hands the lead to another node if it can, and stops.
func (m *Member) Close() {
	m.closing.Do(func() {
		if r := m.currentReplica(); r != nil {
			r.handOver()
		}
		m.halt()
	})
}

// halt stops without a word to the other replicas.
func (m *Member) halt() {
	m.stop()
	if m.client != nil {
		m.client.Close()
	}
	m.workers.Wait()
	m.lifecycle.Lock()
	m.closeReplica()
	m.lifecycle.Unlock()
	if m.gossip != nil {
		m.gossip.Close()
	}
	if m.bus != nil {
		m.bus.Close()
	}
	m.dir.close()
}

// members is every known node, this one included.
func (m *Member) members() []gossip.Member {
	if m.gossip != nil {
		return m.gossip.Members()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return []gossip.Member{{Peer: m.bus.Self(), Meta: m.meta}}
}

func (m *Member) advertise(change func(*gossip.Meta)) {
	if m.gossip != nil {
		m.gossip.Update(change)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.meta)
}

func (m *Member) forget(name string) {
	if m.gossip != nil {
		m.gossip.Forget(name)
	}
}

func (m *Member) currentReplica() *replica {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.replica
}

func (m *Member) currentTerm() *Term {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.term
}

// noteWrite keeps the outcome of a write to the data directory for Status, and returns it.
func (m *Member) noteWrite(err error) error {
	m.mu.Lock()
	before := m.diskErr
	m.diskErr = err
	m.mu.Unlock()
	if err != nil && before == nil {
		m.log.Error("cannot write to the state directory; will keep trying", "error", err)
	} else if err == nil && before != nil {
		m.log.Info("the state directory can be written again")
	}
	return err
}
