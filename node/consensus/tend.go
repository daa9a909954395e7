package consensus

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"skerry/gossip"
	"skerry/internal/wake"
)

const (
	// leastRoom is the free space below which a disk counts as full, though the log still has its reserve.
	leastRoom = 1 << 20
	// markEvery bounds the time whose entries a log could lose from its end unnoticed.
	markEvery = 5 * time.Second
)

// tendReplica keeps up the log's reserve and its mark, and what the node says of both.
func (m *Member) tendReplica() {
	marked := time.Now()
	for wake.After(m.ctx, m.poll()) {
		mark := time.Since(marked) > markEvery
		if mark {
			marked = time.Now()
		}
		m.tendOnce(mark)
	}
}

func (m *Member) tendOnce(mark bool) {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	r := m.currentReplica()
	full := r != nil && (!r.storage.log.Reserve() || nearlyFull(m.dir.path))
	m.advertise(func(meta *gossip.Meta) { meta.Full = full })
	if r == nil {
		return
	}
	r.resetElectionTimeout()
	if mark {
		r.markSafe()
	}
	damaged := func(member gossip.Member) bool { return member.Damaged }
	if !m.client.Connected() && slices.ContainsFunc(m.members(), damaged) {
		m.advertise(func(meta *gossip.Meta) { meta.LastIndex = r.raft.LastIndex() })
	}
}

func nearlyFull(dir string) bool {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return false // It does not say, and the reserve will tell.
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	return free*uint64(disk.Bsize) < leastRoom
}

// diskFull reports what the node of that name last said of its disk.
func (m *Member) diskFull(name string) bool {
	if m.gossip == nil {
		return m.members()[0].Full
	}
	member, _ := m.gossip.Lookup(name)
	return member.Full && !member.Quiet()
}

// LowOnRoom is an error, worded for users, while entries can be committed only to the room that the voters' logs
// keep in reserve. The leader should then commit nothing that adds work. It is quick.
func (m *Member) LowOnRoom() error { return m.currentView().lowOnRoom() }

func (v view) lowOnRoom() error {
	if len(v.Full) == 0 {
		return nil
	}
	useless := slices.Compact(slices.Sorted(slices.Values(slices.Concat(v.Full, v.Stalled))))
	if !v.lacksMajority(useless) {
		return nil
	}
	return fmt.Errorf("the disk that holds the cluster's state is full on %s, so no job is accepted or started; "+
		"free some space there (scancel still works)", strings.Join(v.Full, ", "))
}
