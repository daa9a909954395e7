package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/raft"

	"skerry/node/consensus/raftlog"
)

// Keys of the vote file. The last is raft's own.
const (
	idKey    = "Replica"
	epochKey = "Epoch"
	termKey  = "CurrentTerm"
)

// storage is a replica's files.
type storage struct {
	log       *raftlog.Log
	vote      *raftlog.Vote
	snapshots *raft.FileSnapshotStore
}

func encodeNumber(n uint64) []byte { return binary.AppendUvarint(nil, n) }

func (s *storage) id() string { return string(s.vote.Get(idKey)) }

func (s *storage) number(key string) uint64 {
	n, _ := binary.Uvarint(s.vote.Get(key))
	return n
}

// One snapshot is kept, since the log does not reach back to an older one.
func openSnapshots(dir string) (*raft.FileSnapshotStore, error) {
	unfinished, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*.tmp")) // A crash leaves them, and raft never looks.
	for _, path := range unfinished {
		if err := os.RemoveAll(path); err != nil {
			return nil, err
		}
	}
	return raft.NewFileSnapshotStore(dir, 1, io.Discard)
}

func createStorage(dir string, epoch uint64) (s *storage, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	s = &storage{vote: raftlog.NewVote(dir)}
	if err := s.vote.Set(map[string][]byte{idKey: []byte(newID()), epochKey: encodeNumber(epoch)}); err != nil {
		return nil, err
	}
	if s.snapshots, err = openSnapshots(dir); err != nil {
		return nil, err
	}
	s.log, err = raftlog.Open(dir)
	return s, err
}

// openStorage checks every byte that the replica will use.
func openStorage(dir string) (s *storage, err error) {
	s = &storage{}
	if s.vote, err = raftlog.OpenVote(dir); err != nil {
		return nil, err
	}
	if s.snapshots, err = openSnapshots(dir); err != nil {
		return nil, err
	}
	if s.log, err = raftlog.Open(dir); err != nil {
		return nil, err
	}
	if _, err := s.checkSnapshot(dir); err != nil {
		return nil, errors.Join(err, s.log.Close())
	}
	return s, nil
}

// checkSnapshot returns the snapshot, which may be empty, if it is whole and the log carries on from it.
func (s *storage) checkSnapshot(dir string) (raft.SnapshotMeta, error) {
	var meta raft.SnapshotMeta
	list, err := s.snapshots.List() // It leaves out any whose description cannot be read.
	if err != nil {
		return meta, err
	}
	present, err := os.ReadDir(filepath.Join(dir, "snapshots"))
	if err != nil {
		return meta, err
	}
	damaged := fmt.Errorf("the snapshot in %s is %w", dir, raftlog.ErrDamaged)
	if len(list) > 0 {
		meta = *list[0]
		_, content, err := s.snapshots.Open(meta.ID) // Verifies the CRC.
		if err != nil {
			return meta, fmt.Errorf("%w: %w", damaged, err)
		}
		_ = content.Close()
		if !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) {
			return meta, damaged
		}
	}
	if first, _ := s.log.FirstIndex(); first > meta.Index+1 || len(list) == 0 && len(present) > 0 {
		return meta, damaged
	}
	return meta, nil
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
