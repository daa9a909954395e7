package localraft

// Raft takes a snapshot after a number of entries, and keeps a number of them afterwards, whatever they hold. But one
// entry can have megabytes, or start thousands of jobs. So this file also bounds the log by its bytes, and by the time
// that a restart would need to apply it again.

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

const (
	// A snapshot is due when the entries since the last have reached any of these three.
	entriesPerSnapshot   = 32 << 10
	bytesPerSnapshot     = 64 << 20
	applyTimePerSnapshot = 500 * time.Millisecond

	// A snapshot holds nobody up during a lull, so less is enough once no entry has come for lullAfter.
	applyTimeInLull = 100 * time.Millisecond
	lullAfter       = time.Second

	// snapshotTimeFactor spaces out the snapshots of a large state. The entries must also have taken this many times
	// as long as the last snapshot did, or in a lull that time divided by this.
	snapshotTimeFactor = 4

	// The newest entries stay in the log after a snapshot, so that a follower that is a little behind needs none.
	trailingEntries = 2 << 10
	trailingBytes   = 64 << 20
)

// replayCost adds up the entries that have been applied since the last snapshot.
type replayCost struct {
	bytes int
	time  time.Duration
}

// countApplied asks for a snapshot when one is due. It does not wait, since the snapshot needs the caller's goroutine.
func (in *Instance) countApplied(entry *raft.Log, took time.Duration) {
	in.replay.bytes += len(entry.Data)
	in.replay.time += took
	snapshotTime := time.Duration(in.snapshotTime.Load())
	timeLimit := max(applyTimePerSnapshot, snapshotTime*snapshotTimeFactor)
	// A snapshot in the middle of a replay would only prolong it.
	catchingUp := in.started.Load() && entry.Index < in.CommitIndex()
	switch {
	case in.replay.bytes > bytesPerSnapshot || (in.replay.time > timeLimit && !catchingUp):
		in.resetReplay()
		wake.Nudge(in.snapshotDue)
	case in.replay.time > max(applyTimeInLull, snapshotTime/snapshotTimeFactor):
		in.lull.Reset(lullAfter)
	}
}

func (in *Instance) resetReplay() {
	in.replay = replayCost{}
	in.lull.Stop()
}

func newStoppedTimer() *time.Timer {
	timer := time.NewTimer(lullAfter)
	timer.Stop()
	return timer
}

// takeSnapshots takes the snapshots that countApplied asks for, until the instance stops.
func (in *Instance) takeSnapshots() {
	for {
		select {
		case <-in.ctx.Done():
			return
		case <-in.snapshotDue:
		case <-in.lull.C:
		}
		began := time.Now()
		err := Await(in.ctx, in.Snapshot())
		in.snapshotTime.Store(int64(time.Since(began)))
		if err != nil && in.ctx.Err() == nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			in.config.Log.Warn("cannot take a snapshot, so the log keeps growing", "error", err)
		}
	}
}

// limitTrailingEntries tells raft how many entries to keep after the snapshot that it has begun.
func (in *Instance) limitTrailingEntries() {
	fitting := in.config.Storage.Log.CountNewest(trailingBytes)
	in.changeConfig(func(config *raft.ReloadableConfig) { config.TrailingLogs = min(trailingEntries, fitting) })
}
