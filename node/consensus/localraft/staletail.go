package localraft

// A follower's log may end in entries that a deposed leader never committed. The new leader replaces them by going back
// to an entry that both have, or by sending its snapshot and going on from there. But raft compares the snapshot's last
// entry with the follower's log, and never with the follower's snapshot. Where the log lacks that entry or has another,
// the follower refuses what comes next, and is sent the same snapshot again and again.

import (
	"errors"

	"github.com/hashicorp/raft"
)

var errStaleLog = errors.New("its log ends in entries that were never committed, which a snapshot now replaces")

// stubFromSnapshot stands in for an entry that the log lacks, if that is the last one in a follower's snapshot.
// A leader gets none, since it must send the snapshot in place of that entry.
func (in *Instance) stubFromSnapshot(index uint64) (raft.Log, error) {
	if !in.started.Load() || in.State() != raft.Follower {
		return raft.Log{}, raft.ErrLogNotFound
	}
	lastIndex, term := in.config.Storage.SnapshotEnd()
	if index != lastIndex {
		return raft.Log{}, raft.ErrLogNotFound
	}
	return raft.Log{Index: index, Term: term, Type: raft.LogCommand}, nil
}

// checkLogFitsSnapshot fails if a snapshot has just arrived that makes the whole log useless. Raft cannot be told to
// forget its last entry, so the instance must be aborted. Opening the storage again then drops the log.
func (in *Instance) checkLogFitsSnapshot() error {
	if in.config.Storage.LogContradictsSnapshot() {
		return errStaleLog
	}
	return nil
}
