// Package storage is the files of one replica: its log, its vote and its snapshot, in one directory.
//
// Each of the three checks itself. This package checks that they fit together, and can copy what is left of a damaged
// set into a new one (recovery.go).
//
// The vote file also holds the replica's id. So the id is lost with the vote, and a replica that has forgotten what it
// promised can never pass for its old self.
package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"skerry/node/consensus/raftlog"
	"skerry/node/consensus/snapshots"
)

// These are keys in the vote file.
const (
	idKey    = "Replica"
	epochKey = "Epoch"
	// safeKey has an index that was committed and on this disk. A log that ends before it has lost entries.
	safeKey = "Safe"
	// termKey is raft's own.
	termKey = "CurrentTerm"
)

// Storage is a replica's open files.
type Storage struct {
	Log       *raftlog.Log
	Vote      *raftlog.Vote
	Snapshots *snapshots.Store
}

// Create makes the directory of an empty replica.
func Create(dir, replicaID string, epoch uint64) (*Storage, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	vote := raftlog.NewVote(dir)
	err := vote.Set(map[string][]byte{idKey: []byte(replicaID), epochKey: EncodeUint64(epoch)})
	if err != nil {
		return nil, err
	}
	store, err := snapshots.Open(dir, hclog.NewNullLogger())
	if err != nil {
		return nil, err
	}
	log, err := raftlog.Open(dir, 0)
	if err != nil {
		return nil, err
	}
	return &Storage{Log: log, Vote: vote, Snapshots: store}, nil
}

// Open checks every byte that the replica will use. The error for any damage is [raftlog.ErrDamaged].
func Open(dir string, logger hclog.Logger) (*Storage, error) {
	vote, err := raftlog.OpenVote(dir)
	if err != nil {
		return nil, err
	}
	store, err := snapshots.Open(dir, logger)
	if err != nil {
		return nil, err
	}
	snapshot, err := store.Verify()
	if err != nil {
		return nil, err
	}
	s := &Storage{Vote: vote, Snapshots: store}
	s.Log, err = raftlog.Open(dir, s.Uint64(safeKey))
	if err != nil {
		return nil, err
	}
	if err := s.checkComplete(snapshot.Index); err != nil {
		err = fmt.Errorf("the log in %s is %w", dir, err)
		return nil, errors.Join(err, s.Close())
	}
	if s.LogContradictsSnapshot() {
		if err := s.Log.DeleteRange(0, math.MaxUint64); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// SnapshotEnd returns the index and the term of the last entry that the snapshot covers, or zeros if there is none.
func (s *Storage) SnapshotEnd() (index, term uint64) {
	list, _ := s.Snapshots.List() // With an error, no snapshot is known.
	if len(list) == 0 {
		return 0, 0
	}
	return list[0].Index, list[0].Term
}

// LogContradictsSnapshot reports whether the log has another entry where the snapshot ends. That one and all after it
// were then never committed, and the snapshot covers the rest, so [Open] drops the whole log.
func (s *Storage) LogContradictsSnapshot() bool {
	index, term := s.SnapshotEnd()
	entry, err := s.Log.Stub(index)
	return err == nil && entry.Term != term
}

// checkComplete finds a log that has lost whole files or its end, which no checksum shows.
func (s *Storage) checkComplete(snapshotIndex uint64) error {
	first, _ := s.Log.FirstIndex()
	last, _ := s.Log.LastIndex()
	if first > snapshotIndex+1 {
		return fmt.Errorf("%w: the entries before %d are missing", raftlog.ErrDamaged, first)
	}
	if max(last, snapshotIndex) < s.Uint64(safeKey) {
		return fmt.Errorf("%w: the entries after %d are missing", raftlog.ErrDamaged, last)
	}
	return nil
}

// Close closes the log without syncing it. The vote and the snapshots keep no file open.
func (s *Storage) Close() error { return s.Log.Close() }

// ID returns the replica's id, which is also its raft.ServerID.
func (s *Storage) ID() string { return string(s.Vote.Get(idKey)) }

// ReadID returns the id of the replica in dir. It is empty if there is none, or if its vote cannot be read.
func ReadID(dir string) string {
	vote, err := raftlog.OpenVote(dir)
	if err != nil {
		return ""
	}
	return string(vote.Get(idKey))
}

// Epoch returns the epoch of the cluster for which the replica was made.
func (s *Storage) Epoch() uint64 { return s.Uint64(epochKey) }

// EncodeUint64 returns a number in the form that the vote file holds.
func EncodeUint64(n uint64) []byte { return binary.AppendUvarint(nil, n) }

// Uint64 returns a number from the vote file, or 0 if the key is not there.
func (s *Storage) Uint64(key string) uint64 {
	n, _ := binary.Uvarint(s.Vote.Get(key))
	return n
}

func (s *Storage) setUint64(key string, n uint64) error {
	return s.Vote.Set(map[string][]byte{key: EncodeUint64(n)})
}

// MarkSafe notes that the entries up to a committed index are on this disk, as far as they are. The next Open can then
// tell a log that has lost its end from one that a crash cut short.
func (s *Storage) MarkSafe(committedIndex uint64) error {
	safeIndex := min(committedIndex, s.Log.SyncedIndex())
	if safeIndex <= s.Uint64(safeKey) {
		return nil
	}
	return s.setUint64(safeKey, safeIndex)
}

// ServerAddress returns what raft's stored configuration has as the address of a replica. It names no host, since the
// node may move.
func ServerAddress(replicaID, nodeID string) raft.ServerAddress {
	return raft.ServerAddress(replicaID + "@" + nodeID)
}

// SplitServerAddress undoes ServerAddress.
func SplitServerAddress(address raft.ServerAddress) (replicaID, nodeID string) {
	replicaID, nodeID, _ = strings.Cut(string(address), "@")
	return replicaID, nodeID
}
