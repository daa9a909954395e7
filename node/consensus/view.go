package consensus

import (
	"cmp"

	"skerry/bus"
	"skerry/internal/wire"
)

const (
	hubProtocol = "hub"

	viewSubject    = "cluster.view"    // The leader publishes its view.
	forgetSubject  = "cluster.forget"  // The leader publishes the name of a removed node.
	refreshSubject = "cluster.refresh" // A node asks for the view.
	lookupSubject  = "cluster.lookup"  // A node asks where another is.

	// confirmRequest, sent to refreshSubject, has the leader answer only once a majority has confirmed it.
	confirmRequest = "confirm"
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
	Serial   uint64    `json:"serial,omitempty"` // Assignments the views of one term.
	Leader   bus.Peer  `json:"leader"`
	Replicas []Replica `json:"replicas,omitempty"`
	Stalled  []string  `json:"stalled,omitempty"`  // The voters that take no entries.
	Full     []string  `json:"full,omitempty"`     // The voters whose disks are full.
	Unused   bool      `json:"unused,omitempty"`   // See Machine.Unused.
	Problems []string  `json:"problems,omitempty"` // Those of the leader's Machine.
	// Detached nodes answer the leader, and do not connect to it. With Unreachable ones it is the other way round.
	Detached    []bus.Peer `json:"detached,omitempty"`
	Unreachable []bus.Peer `json:"unreachable,omitempty"`
}

func (v view) voters() (names []string) {
	for _, replica := range v.Replicas {
		if replica.Voter {
			names = append(names, replica.Name)
		}
	}
	return names
}

// lacksMajority reports whether the voters are no majority without these.
func (v view) lacksMajority(without []string) bool {
	return len(without) > 0 && 2*len(without) >= len(v.voters())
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

// leaveView forgets the leader and the replicas, if they are those of another cluster.
func (m *Member) leaveView(cluster string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.view.Cluster == "" || m.view.Cluster == cluster {
		return
	}
	m.view = view{Cluster: cluster}
	clear(m.foreign)
	if m.leaveHub != nil {
		m.leaveHub()
	}
}

func (m *Member) hear(data []byte) {
	var v view
	if wire.Unmarshal(data, &v) == nil {
		m.learn(v)
	}
}
