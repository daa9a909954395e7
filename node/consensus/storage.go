package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/raft"

	"skerry/node/consensus/raftlog"
)

// Keys of the vote file. The last is raft's own.
const (
	idKey    = "Replica"
	epochKey = "Epoch"
	safeKey  = "Safe" // An index that was committed and on this disk. A log that ends before it has lost entries.
	termKey  = "CurrentTerm"
)

// storage is a replica's files.
type storage struct {
	log       *raftlog.Log
	vote      *raftlog.Vote
	snapshots *snapshotStore
}

func encodeNumber(n uint64) []byte { return binary.AppendUvarint(nil, n) }

func (s *storage) id() string { return string(s.vote.Get(idKey)) }

func (s *storage) number(key string) uint64 {
	n, _ := binary.Uvarint(s.vote.Get(key))
	return n
}

func createStorage(dir string, epoch uint64) (s *storage, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	s = &storage{vote: raftlog.NewVote(dir)}
	if err := s.vote.Set(map[string][]byte{idKey: []byte(newID()), epochKey: encodeNumber(epoch)}); err != nil {
		return nil, err
	}
	s.snapshots, err = openSnapshots(dir)
	if err != nil {
		return nil, err
	}
	s.log, err = raftlog.Open(dir, 0)
	return s, err
}

// openStorage checks every byte that the replica will use.
func openStorage(dir string) (s *storage, err error) {
	s = &storage{}
	s.vote, err = raftlog.OpenVote(dir)
	if err != nil {
		return nil, err
	}
	s.snapshots, err = openSnapshots(dir)
	if err != nil {
		return nil, err
	}
	meta, err := s.snapshots.check()
	if err != nil {
		return nil, err
	}
	safe := s.number(safeKey)
	s.log, err = raftlog.Open(dir, safe)
	if err != nil {
		return nil, err
	}
	first, _ := s.log.FirstIndex()
	last, _ := s.log.LastIndex()
	switch {
	case first > meta.Index+1:
		err = fmt.Errorf("the log in %s is %w: the entries before %d are missing", dir, raftlog.ErrDamaged, first)
	case max(last, meta.Index) < safe:
		err = fmt.Errorf("the log in %s is %w: the entries after %d are missing", dir, raftlog.ErrDamaged, last)
	default:
		return s, nil
	}
	return nil, errors.Join(err, s.log.Close())
}

// markSafe notes that the entries up to a committed one are on this disk, as far as they are.
func (s *storage) markSafe(committed uint64) error {
	safe := min(committed, s.log.Synced())
	if safe <= s.number(safeKey) {
		return nil
	}
	return s.vote.Set(map[string][]byte{safeKey: encodeNumber(safe)})
}

// salvage visits the snapshot in dir, which may be empty, and then the entries that follow it, as far as they can
// be read. It returns the last index.
func salvage(
	dir string, snapshot func(*snapshotStore, raft.SnapshotMeta) error, visit func(*raft.Log) error,
) (uint64, error) {
	snapshots, err := openSnapshots(dir)
	if err != nil {
		return 0, err
	}
	meta, err := snapshots.check()
	if err != nil {
		return 0, err
	}
	if err := snapshot(snapshots, meta); err != nil {
		return 0, err
	}
	return raftlog.Salvage(dir, meta.Index, visit)
}

// salvageEntries is salvage for a caller that has no use for the snapshot.
func salvageEntries(dir string, visit func(*raft.Log) error) (uint64, error) {
	return salvage(dir, func(*snapshotStore, raft.SnapshotMeta) error { return nil }, visit)
}

// seize appends an entry that makes this replica the only one, at index and in a term of its own.
func (s *storage) seize(node string, index uint64) error {
	term := s.number(termKey) + 1
	only := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(s.id()), Address: raftAddress(s.id(), node)}}}
	entry := &raft.Log{Index: index, Term: term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(only)}
	if err := errors.Join(s.log.Append([]*raft.Log{entry}), s.log.Sync(index)); err != nil {
		return err
	}
	return s.vote.Set(map[string][]byte{termKey: encodeNumber(term)})
}
