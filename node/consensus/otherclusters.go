package consensus

// Nodes with one secret are in two clusters when a backup is restored on a node of a newly founded one, or when a
// cluster of one is given peers. The bus refuses every other stream between them, but they do swap summaries of their
// clusters. A node then leaves a cluster that has never held a job for one that was recovered. In every other case it
// stays, and Status advises the operator.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/gossip"
	"skerry/node/consensus/datadir"
	"skerry/node/consensus/storage"
)

// otherClusterMemory is how long a node of another cluster is remembered. It covers several rounds of watchSeeds.
const otherClusterMemory = 10 * time.Second

var errClusterUsed = errors.New("its log holds a job after all")

// clusterSummary is what a node says of its cluster to a node of another.
type clusterSummary struct {
	Cluster string `json:"cluster,omitempty"`
	Epoch   uint64 `json:"epoch,omitempty"`
	Unused  bool   `json:"unused,omitempty"`
}

func (s clusterSummary) recovered() bool { return s.Epoch > datadir.FirstEpoch }

// givesWayTo reports whether the nodes of this cluster should leave it for the other.
func (s clusterSummary) givesWayTo(other clusterSummary) bool {
	return s.Unused && !s.recovered() && other.recovered() && other.Cluster != s.Cluster
}

// otherClusterNode is the last word from a node of another cluster.
type otherClusterNode struct {
	summary clusterSummary
	heardAt time.Time
}

// ownSummary calls the cluster unused only if the disk, the last leader and the FSM all agree.
func (m *Member) ownSummary() clusterSummary {
	self := m.dir.Identity()
	info := m.currentInfo()
	leaderAgrees := info.isHint() || info.Unused
	return clusterSummary{
		Cluster: self.Cluster,
		Epoch:   self.Epoch,
		Unused:  self.Unused && leaderAgrees && m.config.FSM.Unused(),
	}
}

// swapSummaries calls a seed that belongs to another cluster. If that fails, the next round tries again.
func (m *Member) swapSummaries(seed gossip.Seed) {
	ctx, cancel := context.WithTimeout(m.ctx, callTimeout)
	defer cancel()
	var other clusterSummary
	err := m.bus.CallAnyCluster(ctx, bus.Peer{Addr: seed.Via}, summaryProtocol, m.ownSummary(), maxFrameSize, &other)
	if err == nil {
		m.receiveSummary(seed.Listed, other)
	}
}

func (m *Member) serveSummary(conn net.Conn, from bus.Peer) {
	serveOneRequest(conn, func(other clusterSummary) clusterSummary {
		m.receiveSummary(from.Name, other)
		return m.ownSummary()
	})
}

// receiveSummary joins the named node's cluster if this one gives way to it, and remembers that node for Status.
func (m *Member) receiveSummary(name string, other clusterSummary) {
	m.lifecycleMu.Lock()
	defer m.lifecycleMu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	if m.ownSummary().givesWayTo(other) {
		if err := m.leaveUnusedCluster(name, other); err != nil {
			m.log.Error("cannot join the recovered cluster", "error", err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.otherClusterNodes, func(_ string, node otherClusterNode) bool {
		return time.Since(node.heardAt) > otherClusterMemory
	})
	m.otherClusterNodes[name] = otherClusterNode{summary: other, heardAt: time.Now()}
}

// leaveUnusedCluster joins the other cluster, unless this node's replica holds a job after all.
// The caller holds m.lifecycleMu.
//
// It stops the replica before it looks at the log. So a job that was acknowledged meanwhile is found by each replica of
// the majority that stored it.
func (m *Member) leaveUnusedCluster(name string, other clusterSummary) error {
	m.closeReplica() // If the node stays, keepReconciling opens it again.
	if err := m.checkReplicaUnused(); err != nil {
		updateErr := m.dir.Update(func(self *datadir.Identity) { self.Unused = false })
		return errors.Join(err, updateErr)
	}
	m.log.Warn("this node's cluster has never held a job, and another was recovered; following that", "node", name)
	return m.joinCluster(other.Cluster, other.Epoch)
}

// checkReplicaUnused reads the closed replica's whole log, since the FSM has seen only the committed entries.
func (m *Member) checkReplicaUnused() error {
	if !m.dir.HasReplica() {
		return nil
	}
	_, err := storage.Salvage(m.dir.ReplicaPath(), func(entry *raft.Log) error {
		if entry.Type == raft.LogCommand && m.config.FSM.Uses(entry.Data) {
			return errClusterUsed
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !m.config.FSM.Unused() {
		return errClusterUsed
	}
	return nil
}

// adviseOnOtherCluster says what to do about a peer of another cluster, on the node self with its data in dir.
// The other summary is empty if the peer has sent none. The advice is never to give up jobs that have not been saved.
func adviseOnOtherCluster(self, dir string, own clusterSummary, peer string, other clusterSummary) string {
	problem := fmt.Sprintf("the peer %s belongs to a different cluster", peer)
	if own.Unused {
		return fmt.Sprintf("%s; to join it, stop skerry on %s and move %s away, which has never held a job",
			problem, self, dir)
	}
	if other.Unused {
		return fmt.Sprintf("%s, which has never held a job; keep this one: stop skerry on %s, "+
			"move its data directory away and start it again", problem, peer)
	}
	whichRecovered := ""
	switch {
	case own.recovered() && !other.recovered():
		whichRecovered = fmt.Sprintf(" (the one with %s was recovered)", self)
	case other.recovered() && !own.recovered():
		whichRecovered = fmt.Sprintf(" (the one with %s was recovered)", peer)
	}
	return fmt.Sprintf("%s, and both may hold jobs%s; two clusters never merge, so first save each with "+
		"`skerry backup`, and then move the data directory away on the nodes of the one that you give up",
		problem, whichRecovered)
}
