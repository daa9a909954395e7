package consensus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"skerry/gossip"
	"skerry/internal/wake"
	"skerry/node/consensus/raftlog"
)

// watch acts on what the node has learned: it joins the cluster, follows a
// recovery, remembers the replicas, and reopens its own after a fault.
func (m *Member) watch() {
	var refused <-chan error
	if m.gossip != nil {
		refused = m.gossip.Failed()
	}
	for {
		changed := m.changes.next()
		if m.gossip != nil {
			member := m.gossip.LeaderHint()
			hint := view{Cluster: member.Cluster, Epoch: member.Epoch}
			if member.Term != 0 {
				hint.Term = member.Term
				hint.Leader = member.Peer
			}
			m.learn(hint)
		}
		var retry <-chan time.Time
		if err := m.catchUp(); err != nil {
			_ = m.noteWrite(err)
			retry = time.After(m.config.Timeout)
		}
		select {
		case <-m.ctx.Done():
			return
		case err := <-refused:
			m.fail(err)
			m.client.Close()
			return
		case <-changed:
		case <-retry:
		}
	}
}

func (m *Member) catchUp() error {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	known := m.currentView()
	if err := m.adopt(known.Cluster, known.Epoch); err != nil {
		return err
	}
	if r := m.currentReplica(); r != nil && r.ctx.Err() != nil {
		m.log.Error("the replica stopped, and will be reopened", "error", context.Cause(r.ctx))
		m.closeReplica()
		wake.After(m.ctx, m.config.Timeout) // A fault that lasts must not spin.
	}
	closed := m.currentReplica() == nil && m.dir.hasReplica() && m.currentDamage() == nil
	if closed && m.ctx.Err() == nil && m.dir.identity().Cluster != "" {
		if err := m.resumeReplica(); err != nil {
			if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
				m.fail(err)
			}
			return err
		}
	}
	self := m.dir.identity()
	unused := self.Unused
	if known.Serial != 0 {
		unused = known.Unused
	}
	if len(known.Replicas) == 0 || slices.Equal(known.Replicas, self.Replicas) && unused == self.Unused {
		return nil
	}
	if m.gossip != nil {
		m.gossip.Remember(peersOf(known.Replicas))
	}
	return m.noteWrite(m.dir.update(func(self *identity) {
		self.Replicas = known.Replicas
		self.Unused = unused
	}))
}

// The caller of every method below holds m.lifecycle.

// adopt joins the cluster if the node has none, and gives up a replica that a recovery has left behind.
func (m *Member) adopt(cluster string, epoch uint64) error {
	self := m.dir.identity()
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
	return m.join(cluster, epoch)
}

// join sets aside any replica that the node has, and makes it a member of a cluster.
func (m *Member) join(cluster string, epoch uint64) error {
	if err := m.setReplicaAside(); err != nil {
		return err
	}
	err := m.dir.update(func(self *identity) {
		if self.Cluster != cluster {
			self.Replicas = nil
		}
		self.Diverged = self.Cluster != ""
		self.Cluster = cluster
		self.Epoch = epoch
		self.Shared = true
		self.Unused = false
		self.Pledge = ""
		self.Awaited = nil
	})
	if m.noteWrite(err) != nil {
		return err
	}
	m.leaveView(cluster)
	m.announce()
	return m.resetMachine()
}

// setReplicaAside puts the replica out of use, whether it runs or is damaged.
func (m *Member) setReplicaAside() error {
	m.closeReplica()
	kept, err := m.dir.setAside()
	if err != nil {
		return err
	}
	if kept != "" {
		m.log.Warn("this node's copy of the state is set aside", "kept", kept)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.damage = nil
	return nil
}

// announce tells others what is on disk. The leader gives up on a silent
// replica as soon as its node claims another, so one that is merely closed still counts.
func (m *Member) announce() {
	self := m.dir.identity()
	replica := m.dir.replicaID()
	damaged := m.currentDamage() != nil
	if damaged {
		replica = ""
	}
	m.bus.SetCluster(self.Cluster)
	m.advertise(func(meta *gossip.Meta) {
		meta.Cluster = self.Cluster
		meta.Epoch = self.Epoch
		meta.Replica = replica
		meta.Damaged = damaged
	})
	m.learn(view{Cluster: self.Cluster, Epoch: self.Epoch})
	m.changes.fire()
}

// resumeReplica runs the replica that is on disk, unless it is damaged.
func (m *Member) resumeReplica() error {
	s, err := openStorage(m.dir.replicaPath())
	if errors.Is(err, raftlog.ErrDamaged) {
		if !replaceable(m.dir.identity(), m.currentView().Replicas) {
			return fmt.Errorf("%w, and the cluster has no majority without this node; run `skerry recover` on another replica, "+
				"or here with a backup, or here without one to keep what precedes the damage", err)
		}
		return m.holdDamaged(err)
	}
	if err != nil {
		return err
	}
	if s.number(epochKey) != m.dir.identity().Epoch {
		return errors.Join(fmt.Errorf("a recovery of %s was interrupted; run `skerry recover` again", m.dir.path), s.log.Close())
	}
	if err := m.resetMachine(); err != nil {
		return errors.Join(err, s.log.Close())
	}
	if err := m.prepareMachine(); err != nil {
		return errors.Join(err, s.log.Close())
	}
	r, err := startReplica(m, s)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.replica = r
	m.mu.Unlock()
	m.announce()
	r.campaignIfAlone()
	return nil
}

// holdDamaged leaves a damaged replica where it is. Others may be damaged too, and then it holds entries that
// `skerry recover` needs, so only a leader that has a majority without it may have it set aside.
func (m *Member) holdDamaged(damage error) error {
	m.log.Error("this node's copy of the state is damaged, and is kept until a leader replaces it", "error", damage)
	// If that fails too, nothing can be recovered here.
	readable, _ := salvageEntries(m.dir.replicaPath(), func(*raft.Log) error { return nil })
	m.mu.Lock()
	m.damage = damage
	m.mu.Unlock()
	m.advertise(func(meta *gossip.Meta) { meta.LastIndex = readable })
	m.announce()
	return m.resetMachine()
}

func (m *Member) currentDamage() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.damage
}

// replaceable reports whether the other voters are a majority.
func replaceable(self identity, replicas []Replica) bool {
	voters := 0
	others := 0
	for _, replica := range replicas {
		if replica.Voter {
			voters++
			if replica.ID != self.ID {
				others++
			}
		}
	}
	return self.Shared && 2*others > voters
}

// prepareMachine runs the hooks that are due before entries are applied.
func (m *Member) prepareMachine() error {
	if m.blank == nil {
		if m.config.OnReplica != nil {
			if err := m.config.OnReplica(); err != nil {
				return err
			}
		}
		blank := bytes.NewBuffer([]byte{})
		if err := m.config.FSM.Snapshot()(blank); err != nil {
			return err
		}
		m.blank = blank.Bytes()
	}
	if m.dir.identity().Diverged && m.config.OnDiverged != nil {
		if err := m.config.OnDiverged(); err != nil {
			return err
		}
	}
	return m.dir.update(func(self *identity) { self.Diverged = false })
}

// resetMachine undoes all that an earlier replica applied.
func (m *Member) resetMachine() error {
	if m.blank == nil {
		return nil
	}
	return m.config.FSM.Restore(bytes.NewReader(m.blank))
}

func (m *Member) closeReplica() {
	m.mu.Lock()
	r := m.replica
	m.replica = nil
	m.mu.Unlock()
	if r != nil {
		r.close()
	}
}

// enlist makes this node a replica, if it is not one, and returns the replica's id.
func (m *Member) enlist(cluster string, epoch uint64) (string, error) {
	if err := m.adopt(cluster, epoch); err != nil {
		return "", err
	}
	if epoch != m.dir.identity().Epoch {
		return "", errors.New("the cluster has been recovered since that leader was elected")
	}
	if m.currentDamage() != nil {
		if err := m.setReplicaAside(); err != nil {
			return "", err
		}
	}
	if !m.dir.hasReplica() {
		_, err := m.dir.createReplica(epoch, func(*storage) error { return nil })
		if m.noteWrite(err) != nil {
			return "", err
		}
		if err := m.resumeReplica(); err != nil {
			return "", err
		}
	}
	if r := m.currentReplica(); r != nil {
		return r.id, nil
	}
	return "", errors.New("its replica cannot be opened")
}

// retire deletes a replica that is no longer in the cluster. A later leader may
// have taken it back, so the word of an earlier one does not count. A damaged one has no id, and is set aside.
func (m *Member) retire(id string, term uint64) error {
	if id == "" && m.currentDamage() != nil {
		defer m.announce()
		return m.setReplicaAside()
	}
	r := m.currentReplica()
	if r == nil || r.id != id || r.raft.CurrentTerm() > term {
		return nil
	}
	m.log.Info("this node is no longer a replica")
	m.closeReplica()
	defer m.announce()
	return errors.Join(m.dir.deleteReplica(), m.resetMachine())
}
