package consensus

import (
	"cmp"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/consensus/datadir"
)

// clusterInfo is who leads, who holds replicas and what is wrong, as a leader last said. Every node keeps the latest
// that it has heard. A hint, such as gossip gives, is one with no Serial and nothing after the Leader.
type clusterInfo struct {
	Cluster string `json:"cluster,omitempty"`
	Epoch   uint64 `json:"epoch,omitempty"`
	Term    uint64 `json:"term,omitempty"`
	// Serial orders the infos of one term.
	Serial uint64   `json:"serial,omitempty"`
	Leader bus.Peer `json:"leader"`
	// Replicas has the voters first.
	Replicas []datadir.Replica `json:"replicas,omitempty"`
	// Stalled names the voters that take no entries.
	Stalled []string `json:"stalled,omitempty"`
	// DiskFull names the voters whose disks are full.
	DiskFull []string `json:"full,omitempty"`
	// Unused and Problems are those of the leader's FSM.
	Unused   bool     `json:"unused,omitempty"`
	Problems []string `json:"problems,omitempty"`
	// Unconnected nodes answer the leader's calls, but do not connect to it.
	Unconnected []bus.Peer `json:"detached,omitempty"`
	// Unreachable nodes connect to the leader, but do not answer its calls.
	Unreachable []bus.Peer `json:"unreachable,omitempty"`
}

func (info clusterInfo) isHint() bool { return info.Serial == 0 }

func (info clusterInfo) voterNames() []string {
	var names []string
	for _, replica := range info.Replicas {
		if replica.Voter {
			names = append(names, replica.Name)
		}
	}
	return names
}

// noMajorityWithout reports whether the voters have no majority if these are left out. It is false for an empty list.
func (info clusterInfo) noMajorityWithout(voters []string) bool {
	return len(voters) > 0 && 2*len(voters) >= len(info.voterNames())
}

// compareLeaders orders two infos by when their leaders were elected.
func compareLeaders(a, b clusterInfo) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Term, b.Term))
}

func (info clusterInfo) newerThan(other clusterInfo) bool {
	return cmp.Or(compareLeaders(info, other), cmp.Compare(info.Serial, other.Serial)) > 0
}

func peersOf(replicas []datadir.Replica) []bus.Peer {
	var peers []bus.Peer
	for _, replica := range replicas {
		peers = append(peers, replica.Peer)
	}
	return peers
}

func (m *Member) currentInfo() clusterInfo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.info
}

// learn keeps an info if it is newer than the node's, and is of the node's cluster or the node has none yet.
// It must not block, since gossip and the hub call it. keepReconciling acts on what it keeps.
func (m *Member) learn(info clusterInfo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ofOtherCluster := m.info.Cluster != "" && info.Cluster != m.info.Cluster
	if info.Cluster == "" || ofOtherCluster {
		return
	}
	if !info.newerThan(m.info) {
		// A new node that has found no leader can then at least say which voters it waits for.
		if len(m.info.Replicas) == 0 && info.Epoch == m.info.Epoch {
			m.info.Replicas = info.Replicas
		}
		return
	}
	if len(info.Replicas) == 0 {
		info.Replicas = m.info.Replicas
	}
	m.info = info
	if m.leaveHub != nil && compareLeaders(info, m.dialedInfo) > 0 {
		m.leaveHub() // The old leader may be frozen or cut off, and would never close the connection.
	}
	m.changes.Notify()
}

// learnEncoded is learn for an info as it was sent. It ignores one that it cannot decode.
func (m *Member) learnEncoded(data []byte) {
	var info clusterInfo
	if err := wire.Unmarshal(data, &info); err == nil {
		m.learn(info)
	}
}

// switchInfoTo forgets the leader and the replicas, if they are those of another cluster than this one.
func (m *Member) switchInfoTo(cluster string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.info.Cluster == "" || m.info.Cluster == cluster {
		return
	}
	m.info = clusterInfo{Cluster: cluster}
	clear(m.otherClusterNodes)
	if m.leaveHub != nil {
		m.leaveHub()
	}
}
