package localraft

// Raft takes a snapshot after a number of entries, whatever their size. Entries can have megabytes, and would then fill
// the disk long before that. So this file also asks for a snapshot after a number of bytes.

import (
	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

const (
	entriesPerSnapshot = 32 << 10
	bytesPerSnapshot   = 64 << 20
	// trailingEntries stay in the log after a snapshot, so that a follower that is a little behind needs none.
	trailingEntries = 2 << 10
)

// countLogged asks for a snapshot when one is due. It does not wait, since raft's main loop calls it.
func (in *Instance) countLogged(entries []*raft.Log) {
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	total := in.bytesSinceSnapshot.Add(int64(size))
	if total > bytesPerSnapshot {
		in.bytesSinceSnapshot.Store(0)
		wake.Nudge(in.snapshotDue)
	}
}

// takeSnapshots takes the snapshots that countLogged asks for, until the instance stops.
func (in *Instance) takeSnapshots() {
	for {
		select {
		case <-in.ctx.Done():
			return
		case <-in.snapshotDue:
		}
		err := Await(in.ctx, in.Snapshot())
		if err != nil && in.ctx.Err() == nil {
			in.config.Log.Warn("cannot take a snapshot, so the log keeps growing", "error", err)
		}
	}
}
