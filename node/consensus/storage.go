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

// stores is the storage as raft sees it. Raft panics when certain reads and
// writes fail, so those failures stop the replica, or wait, instead.
type stores struct {
	*raftlog.Log
	*raft.FileSnapshotStore
	r *replica
}

func (s stores) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs lets a leader sync while its followers do, which halves a commit's
// latency (Ongaro's thesis, 10.2.1). Raft then counts the leader's copy too
// early, so machine.Apply waits for the sync, and transport.AppendEntries never
// calls an entry committed before it.
func (s stores) StoreLogs(entries []*raft.Log) error {
	if err := s.r.member.noteWrite(s.Append(entries)); err != nil {
		return err
	}
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	s.r.logged(size)
	last := entries[len(entries)-1]
	if running := s.r.running.Load(); running != nil && running.State() == raft.Leader && last.Type == raft.LogCommand {
		nudge(s.r.unsynced)
		return nil
	}
	return s.r.sync(last.Index)
}

func (s stores) GetLog(index uint64, entry *raft.Log) error {
	err := s.Log.GetLog(index, entry)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	s.r.abort(err) // Nothing is sent or applied from here on.
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

func (s stores) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.FileSnapshotStore.Open(id)
	if err != nil && !errors.Is(err, os.ErrNotExist) { // A newer one may just have replaced it.
		s.r.abort(err)
	}
	return meta, content, err
}

func (s stores) Get(key []byte) ([]byte, error)       { return s.r.storage.vote.Get(string(key)), nil }
func (s stores) GetUint64(key []byte) (uint64, error) { return s.r.storage.number(string(key)), nil }
func (s stores) SetUint64(key []byte, n uint64) error { return s.Set(key, encodeNumber(n)) }

func (s stores) Set(key, value []byte) error {
	for s.r.ctx.Err() == nil {
		err := s.r.storage.vote.Set(map[string][]byte{string(key): value})
		if err == nil {
			return nil
		}
		_ = s.r.member.noteWrite(err)
		pause(s.r.ctx, nil, s.r.timeout)
	}
	s.r.transport.hangUp() // So nobody hears of a vote that was not stored.
	return nil
}

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
