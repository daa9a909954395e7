package consensus

// This file brings the data directory in line with what the node has learned of its cluster.

import (
	"context"
	"errors"
	"slices"
	"time"

	"skerry/gossip"
	"skerry/internal/wake"
	"skerry/node/consensus/datadir"
	"skerry/node/consensus/raftlog"
)

// keepReconciling calls reconcile at every change until the member stops, or gossip says that it must.
func (m *Member) keepReconciling() {
	var gossipFailed <-chan error
	if m.gossip != nil {
		gossipFailed = m.gossip.Failed()
	}
	for {
		changed := m.changes.Next()
		if m.gossip != nil {
			m.learn(hintFrom(m.gossip.LeaderHint()))
		}
		var retry <-chan time.Time
		if err := m.reconcile(); err != nil {
			m.noteWrite(err)
			retry = time.After(m.config.Timeout)
		}
		select {
		case <-m.ctx.Done():
			return
		case err := <-gossipFailed:
			m.fail(err)
			m.client.Close()
			return
		case <-changed:
		case <-retry:
		}
	}
}

// hintFrom returns what a member's own claims say of its cluster.
func hintFrom(member gossip.Member) clusterInfo {
	hint := clusterInfo{Cluster: member.Cluster, Epoch: member.Epoch}
	if member.Term != 0 {
		hint.Term = member.Term
		hint.Leader = member.Peer
	}
	return hint
}

// reconcile joins the cluster or follows its recovery, makes sure that any replica runs, and stores who the others are.
func (m *Member) reconcile() error {
	m.lifecycleMu.Lock()
	defer m.lifecycleMu.Unlock()
	info := m.currentInfo()
	if err := m.advanceToEpoch(info.Cluster, info.Epoch); err != nil {
		return err
	}
	if err := m.keepReplicaOpen(); err != nil {
		return err
	}
	return m.storeInfo(info)
}

// advanceToEpoch joins the cluster if the node has none, or follows a recovery that it has missed. It does nothing for
// an epoch that the node has reached. The caller holds m.lifecycleMu.
func (m *Member) advanceToEpoch(cluster string, epoch uint64) error {
	self := m.dir.Identity()
	if self.Cluster != "" && self.Cluster != cluster {
		return errors.New("this node belongs to a different cluster")
	}
	if cluster == "" || epoch <= self.Epoch {
		return nil
	}
	if self.Cluster == "" {
		m.log.Info("joining the cluster", "cluster", m.config.Cluster, "id", cluster)
	} else {
		m.log.Warn("the cluster was recovered on another node; following it")
	}
	return m.joinCluster(cluster, epoch)
}

// joinCluster sets aside any replica that the node has, and makes the node a member of that cluster and epoch.
// The caller holds m.lifecycleMu.
func (m *Member) joinCluster(cluster string, epoch uint64) error {
	if err := m.setReplicaAside(); err != nil {
		return err
	}
	err := m.dir.Join(cluster, epoch)
	m.noteWrite(err)
	if err != nil {
		return err
	}
	m.switchInfoTo(cluster)
	m.announceDisk()
	return m.resetFSM()
}

// keepReplicaOpen opens the replica on disk if it is closed, and reopens it if it was aborted.
// The caller holds m.lifecycleMu.
func (m *Member) keepReplicaOpen() error {
	if r := m.currentReplica(); r != nil {
		cause := context.Cause(r.raft.Context())
		if cause == nil {
			return nil
		}
		m.log.Error("the replica stopped, and will be reopened", "error", cause)
		m.closeReplica()
		wake.After(m.ctx, m.config.Timeout) // A fault that lasts must not cause a busy loop.
	}
	usable := m.dir.HasReplica() && m.currentDamage() == nil && m.dir.Identity().Cluster != ""
	if !usable || m.ctx.Err() != nil {
		return nil
	}
	err := m.openReplica()
	if err != nil && !raftlog.IsDiskFull(err) {
		m.fail(err) // Only a full disk is worth waiting for.
	}
	return err
}

// storeInfo keeps the parts of the info that the node needs after a restart. The caller holds m.lifecycleMu.
func (m *Member) storeInfo(info clusterInfo) error {
	self := m.dir.Identity()
	unused := info.Unused
	if info.isHint() {
		unused = self.Unused
	}
	unchanged := slices.Equal(info.Replicas, self.Replicas) && unused == self.Unused
	if len(info.Replicas) == 0 || unchanged {
		return nil
	}
	if m.gossip != nil {
		m.gossip.SetExtraSeeds(peersOf(info.Replicas))
	}
	err := m.dir.Update(func(self *datadir.Identity) {
		self.Replicas = info.Replicas
		self.Unused = unused
	})
	m.noteWrite(err)
	return err
}

// announceDisk tells the other nodes which cluster and replica this one has on disk. A replica that is merely closed is
// still named, since the leader gives up on a silent one as soon as its node claims another.
// The caller holds m.lifecycleMu.
func (m *Member) announceDisk() {
	self := m.dir.Identity()
	damaged := m.currentDamage() != nil
	replicaID := ""
	if !damaged {
		replicaID = m.dir.ReplicaID()
	}
	m.bus.SetCluster(self.Cluster)
	m.updateMeta(func(meta *gossip.Meta) {
		meta.Cluster = self.Cluster
		meta.Epoch = self.Epoch
		meta.ReplicaID = replicaID
		meta.Damaged = damaged
	})
	m.learn(clusterInfo{Cluster: self.Cluster, Epoch: self.Epoch})
	m.changes.Notify()
}
