package consensus

// This file makes, opens, closes and gives up the node's replica. Except for currentDamage, its methods need their
// caller to hold m.lifecycleMu.

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"skerry/gossip"
	"skerry/node/consensus/datadir"
	"skerry/node/consensus/raftlog"
	"skerry/node/consensus/storage"
)

// createReplica is how a leader makes this node a replica. It returns the replica's id. A node that has a sound one
// keeps it.
func (m *Member) createReplica(cluster string, epoch uint64) (raft.ServerID, error) {
	if err := m.advanceToEpoch(cluster, epoch); err != nil {
		return "", err
	}
	if epoch != m.dir.Identity().Epoch {
		return "", errors.New("the cluster has been recovered since that leader was elected")
	}
	if m.currentDamage() != nil {
		if err := m.setReplicaAside(); err != nil {
			return "", err
		}
	}
	if !m.dir.HasReplica() {
		leaveEmpty := func(*storage.Storage) error { return nil }
		_, err := m.dir.CreateReplica(epoch, leaveEmpty)
		m.noteWrite(err)
		if err != nil {
			return "", err
		}
		if err := m.openReplica(); err != nil {
			return "", err
		}
	}
	r := m.currentReplica()
	if r == nil {
		return "", errors.New("its replica cannot be opened")
	}
	return r.raft.ID(), nil
}

// openReplica runs the replica that is on disk, unless it is damaged.
func (m *Member) openReplica() error {
	files, err := storage.Open(m.dir.ReplicaPath(), m.raftLog)
	if errors.Is(err, raftlog.ErrDamaged) {
		return m.keepDamagedReplica(err)
	}
	if err != nil {
		return err
	}
	if files.Epoch() != m.dir.Identity().Epoch {
		err := fmt.Errorf("a recovery of %s was interrupted; run `skerry recover` again", m.dir.Path)
		return errors.Join(err, files.Close())
	}
	if err := m.prepareFSM(); err != nil {
		return errors.Join(err, files.Close())
	}
	r, err := startReplica(m, files)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.replica = r
	m.mu.Unlock()
	m.announceDisk()
	r.raft.CampaignIfAlone()
	return nil
}

// keepDamagedReplica leaves a damaged replica where it is, and lets the node go on without it. Others may be damaged
// too, and then this one holds entries that `skerry recover` needs. So only a leader that has a majority without it may
// have it set aside. It fails if there can be no such leader.
func (m *Member) keepDamagedReplica(damage error) error {
	if !othersAreMajority(m.dir.Identity(), m.currentInfo().Replicas) {
		return fmt.Errorf("%w, and the cluster has no majority without this node; "+
			"run `skerry recover` on another replica, or here with a backup, "+
			"or here without one to keep what precedes the damage", damage)
	}
	m.log.Error("this node's copy of the state is damaged, and is kept until a leader replaces it", "error", damage)
	// Status names the node whose log holds most. If this fails, nothing can be recovered here, and the index is 0.
	lastReadable, _ := storage.Salvage(m.dir.ReplicaPath(), func(*raft.Log) error { return nil })
	m.setDamage(damage)
	m.updateMeta(func(meta *gossip.Meta) { meta.LastIndex = lastReadable })
	m.announceDisk()
	return m.resetFSM()
}

// othersAreMajority reports whether the voters could elect a leader without this node.
func othersAreMajority(self datadir.Identity, replicas []datadir.Replica) bool {
	voters := 0
	others := 0
	for _, replica := range replicas {
		if !replica.Voter {
			continue
		}
		voters++
		if replica.ID != self.ID {
			others++
		}
	}
	return self.Shared && 2*others > voters
}

// currentDamage returns why the replica on disk does not run, or nil if it is sound or there is none.
func (m *Member) currentDamage() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.damage
}

func (m *Member) setDamage(damage error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.damage = damage
}

// prepareFSM empties the FSM, and runs the hooks that are due before entries are applied.
func (m *Member) prepareFSM() error {
	if err := m.resetFSM(); err != nil {
		return err
	}
	if m.emptySnapshot == nil {
		if err := m.beginUsingFSM(); err != nil {
			return err
		}
	}
	if m.dir.Identity().Diverged && m.config.OnDiverged != nil {
		if err := m.config.OnDiverged(); err != nil {
			return err
		}
	}
	return m.dir.Update(func(self *datadir.Identity) { self.Diverged = false })
}

// beginUsingFSM runs the hook for the node's first replica, and captures the empty state for resetFSM.
func (m *Member) beginUsingFSM() error {
	if m.config.OnReplica != nil {
		if err := m.config.OnReplica(); err != nil {
			return err
		}
	}
	empty := bytes.NewBuffer([]byte{}) // Its bytes are not nil, even if nothing is written.
	write := m.config.FSM.Snapshot()
	if err := write(empty); err != nil {
		return err
	}
	m.emptySnapshot = empty.Bytes()
	return nil
}

// resetFSM undoes all that an earlier replica applied.
func (m *Member) resetFSM() error {
	if m.emptySnapshot == nil {
		return nil
	}
	return m.config.FSM.Restore(bytes.NewReader(m.emptySnapshot))
}

// closeReplica stops raft if it runs, and leaves its files as they are.
func (m *Member) closeReplica() {
	m.mu.Lock()
	r := m.replica
	m.replica = nil
	m.mu.Unlock()
	if r != nil {
		r.close()
	}
}

// setReplicaAside puts the replica out of use, whether it runs or is damaged. Its files are kept under another name.
func (m *Member) setReplicaAside() error {
	m.closeReplica()
	keptAt, err := m.dir.SetReplicaAside()
	if err != nil {
		return err
	}
	if keptAt != "" {
		m.log.Warn("this node's copy of the state is set aside", "kept", keptAt)
	}
	m.setDamage(nil)
	return nil
}

// deleteReplica is how the leader of a term removes a replica that is not in its configuration. A damaged replica is
// named by an empty id, and is only set aside.
func (m *Member) deleteReplica(id raft.ServerID, term uint64) error {
	if id == "" && m.currentDamage() != nil {
		defer m.announceDisk()
		return m.setReplicaAside()
	}
	r := m.currentReplica()
	if r == nil || r.raft.ID() != id {
		return nil
	}
	if r.raft.CurrentTerm() > term {
		return nil // A later leader may have taken the replica back.
	}
	m.log.Info("this node is no longer a replica")
	m.closeReplica()
	defer m.announceDisk()
	deleteErr := m.dir.DeleteReplica()
	resetErr := m.resetFSM()
	return errors.Join(deleteErr, resetErr)
}
