package consensus

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"
	"time"
)

const (
	// defaultPort is the cluster's port, for TCP and UDP.
	defaultPort = 7680

	defaultTimeout = 700 * time.Millisecond
	defaultGrace   = 2 * time.Minute

	// maxLabelSize keeps the node's name and version within what gossip can carry.
	maxLabelSize = 128
)

// FSM is the replicated state. Apply, Snapshot and Restore are called one at a time.
type FSM interface {
	// Apply must depend on nothing but the state and the entry. It may keep the entry, but not change it.
	Apply(index uint64, entry []byte) any

	// Snapshot captures the state. The function that it returns runs while later entries are applied.
	Snapshot() func(io.Writer) error

	// Restore replaces the state. When the node stops being a replica, it is given the snapshot that the FSM made
	// before its first entry.
	Restore(io.Reader) error

	// Ready reports whether the replica holds all that a leader needs. Until then it gets no vote.
	Ready() bool

	// Unused reports whether the state has never held anything that would be missed. The nodes of an unused cluster
	// leave it for one that was recovered.
	Unused() bool

	// Uses reports whether an entry may add something that would be missed.
	Uses(entry []byte) bool

	// Problems says what an operator should know about this copy, on the node of that name. It must not block.
	Problems(node string) []string
}

// Config describes the local node.
type Config struct {
	// Dir is the data directory. This package keeps lock, node.json* and raft* in it, and leaves the rest alone.
	Dir string
	// Cluster is the cluster's name, which only the log uses.
	Cluster string
	// Name is the node's name.
	Name string
	// Secret is the cluster's. If it is empty, the node is a cluster of one and opens no port.
	Secret []byte
	// Peers are the nodes to join through, each as HOST or HOST:PORT. The first three are the founders.
	Peers []string
	// Listen is HOST:PORT. If it is empty, the node listens on every address, at Port.
	Listen string
	// Port is that of the peers that name none. Zero means 7680.
	Port int
	// Network, if set, is a CIDR from which the address to advertise is taken.
	Network string
	// Voter means that the node may hold a vote.
	Voter bool
	// LastResort means that it may hold one all the same, in a cluster in which no node may.
	LastResort bool
	// Version is the release, and Format is the highest format that the FSM reads. Other nodes see both in Status.
	Version string
	Format  int

	FSM FSM

	// OnReplica, if set, is called once, before the FSM is first used.
	OnReplica func() error

	// OnDiverged, if set, is called when the cluster has been recovered from another node's state. What this node has
	// derived from its own log, such as history, may never have happened, and must be dropped. It is called only after
	// OnReplica, and while no entry is being applied.
	OnDiverged func() error

	// Timeout is how long the leader may be silent before an election. Zero means 700 ms.
	Timeout time.Duration
	// Grace is how long a voter may be silent before it is replaced, until SetGrace is called. Zero means 2 minutes.
	Grace time.Duration
	// Log also gets the messages of raft, memberlist and NATS. If it is nil, nothing is logged.
	Log *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Port = cmp.Or(c.Port, defaultPort)
	c.Listen = cmp.Or(c.Listen, net.JoinHostPort("", strconv.Itoa(c.Port)))
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.Grace = cmp.Or(c.Grace, defaultGrace)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.Version = c.Version[:min(len(c.Version), maxLabelSize)]
	return c
}

func (c Config) validate() error {
	if c.Name == "" || len(c.Name) > maxLabelSize {
		return fmt.Errorf("a node's name must have 1 to %d bytes, and %q has %d", maxLabelSize, c.Name, len(c.Name))
	}
	return nil
}

// intervals are the paces of the loops that look for changes. The comments give their usual values.
type intervals struct {
	poll        time.Duration // Most loops run this often: 700 ms.
	gossipProbe time.Duration // Gossip checks on one member this often: 1 s.
	redial      time.Duration // A node with no leader dials the last known one this often: 233 ms.
	founding    time.Duration // A node with no cluster tries to found one this often: 100 ms.
	retry       time.Duration // A caller that is waiting tries again after this long: 35 ms.
}

// intervalsFor shortens the intervals along with a short timeout. A long timeout makes a node slow to give up on
// others, but should not make it slow to find them.
func intervalsFor(timeout time.Duration) intervals {
	poll := min(timeout, defaultTimeout)
	return intervals{
		poll:        poll,
		gossipProbe: poll * 10 / 7,
		redial:      poll / 3,
		founding:    poll / 7,
		retry:       poll / 20,
	}
}
