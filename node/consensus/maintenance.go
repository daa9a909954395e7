package consensus

// This file does the replica's periodic upkeep, and keeps track of the disk's health.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/gossip"
	"skerry/internal/wake"
)

// markSafeInterval bounds the time whose entries a log could lose from its end unnoticed.
const markSafeInterval = 5 * time.Second

// maintainReplica runs until the member stops, whether or not the node has a replica.
func (m *Member) maintainReplica() {
	lastMarked := time.Now()
	for wake.After(m.ctx, m.intervals.poll) {
		markSafe := time.Since(lastMarked) > markSafeInterval
		if markSafe {
			lastMarked = time.Now()
		}
		m.maintainOnce(markSafe)
	}
}

func (m *Member) maintainOnce(markSafe bool) {
	m.lifecycleMu.Lock()
	defer m.lifecycleMu.Unlock()
	r := m.currentReplica()
	if r == nil {
		m.updateMeta(func(meta *gossip.Meta) { meta.DiskFull = false })
		return
	}
	reserved := r.files.Log.Reserve()
	diskFull := !reserved || m.dir.NearlyFull()
	m.updateMeta(func(meta *gossip.Meta) { meta.DiskFull = diskFull })

	r.raft.ResetElectionTimeout()
	if markSafe {
		r.raft.MarkSafe()
	}

	// If damage leaves the cluster without a leader, Status names the node whose log holds most.
	isDamaged := func(member gossip.Member) bool { return member.Damaged }
	if !m.client.Connected() && slices.ContainsFunc(m.members(), isDamaged) {
		m.updateMeta(func(meta *gossip.Meta) { meta.LastIndex = r.raft.LastIndex() })
	}
}

// noteWrite keeps the outcome of a write to the data directory for Status. It logs only a change.
func (m *Member) noteWrite(err error) {
	m.mu.Lock()
	before := m.diskErr
	m.diskErr = err
	m.mu.Unlock()
	switch {
	case err != nil && before == nil:
		m.log.Error("cannot write to the state directory; will keep trying", "error", err)
	case err == nil && before != nil:
		m.log.Info("the state directory can be written again")
	}
}

// hasFullDisk reports what the node of that name last said of its disk. It is false for a node that is down.
func (m *Member) hasFullDisk(name string) bool {
	if m.gossip == nil {
		return m.members()[0].DiskFull
	}
	member, _ := m.gossip.Lookup(name)
	return member.DiskFull && !member.Down()
}

// CheckDiskSpace returns an error, worded for users, while entries can be committed only to the space that the voters'
// logs keep in reserve. The leader should then propose nothing that adds work. It is quick.
func (m *Member) CheckDiskSpace() error { return m.currentInfo().checkDiskSpace() }

func (info clusterInfo) checkDiskSpace() error {
	if len(info.DiskFull) == 0 {
		return nil
	}
	fullOrStalled := slices.Concat(info.DiskFull, info.Stalled)
	slices.Sort(fullOrStalled)
	if !info.noMajorityWithout(slices.Compact(fullOrStalled)) {
		return nil
	}
	return fmt.Errorf("the disk that holds the cluster's state is full on %s, so no job is accepted or started; "+
		"free some space there (scancel still works)", strings.Join(info.DiskFull, ", "))
}
