package localraft

// This file gives raft its three stores. Raft panics when it cannot read an entry or write its term, which would take
// the whole daemon down for a fault of the disk. So those failures never reach it: they abort the instance, or are
// tried again until the disk works.

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
	"skerry/node/consensus/raftlog"
	"skerry/node/consensus/snapshots"
	"skerry/node/consensus/storage"
)

// logStore is a raft.LogStore. Its GetLog is in entries.go.
type logStore struct {
	*raftlog.Log
	instance *Instance
}

func (s logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs returns once the entries are safe on disk, as raft requires. A failed write leaves the log as it was, and
// raft can go on. After a failed sync nobody knows what the disk holds, so the instance is aborted.
func (s logStore) StoreLogs(entries []*raft.Log) error {
	err := s.Append(entries)
	s.instance.config.OnWrite(err)
	if err != nil {
		return err
	}
	if err := s.Sync(); err != nil {
		s.instance.Abort(err)
		return err
	}
	return nil
}

// snapshotStore is a raft.SnapshotStore.
type snapshotStore struct {
	*snapshots.Store
	instance *Instance
}

// Create paces the snapshot's writes, whether it is this replica's own or comes from the leader.
func (s snapshotStore) Create(
	version raft.SnapshotVersion,
	index, term uint64,
	configuration raft.Configuration,
	configurationIndex uint64,
	transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.Store.Create(version, index, term, configuration, configurationIndex, transport)
	if err != nil {
		return nil, err
	}
	return s.Paced(sink), nil
}

// Open aborts the instance if the snapshot cannot be read, unless a newer one has just replaced it.
func (s snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.Store.Open(id)
	replaced := errors.Is(err, os.ErrNotExist) && s.Replaced(id)
	if err != nil && !replaced {
		s.instance.Abort(err)
	}
	return meta, content, err
}

// stableStore is a raft.StableStore, in the vote file.
type stableStore struct{ instance *Instance }

func (s stableStore) Get(key []byte) ([]byte, error) {
	return s.instance.config.Storage.Vote.Get(string(key)), nil
}

func (s stableStore) GetUint64(key []byte) (uint64, error) {
	return s.instance.config.Storage.Uint64(string(key)), nil
}

func (s stableStore) SetUint64(key []byte, n uint64) error {
	return s.Set(key, storage.EncodeUint64(n))
}

// Set never fails. It tries until the value is stored or the instance has stopped.
func (s stableStore) Set(key, value []byte) error {
	in := s.instance
	for in.ctx.Err() == nil {
		began := time.Now()
		err := in.config.Storage.Vote.Set(map[string][]byte{string(key): value})
		if err == nil {
			in.allowForVote(syncsPerVote * time.Since(began))
			return nil
		}
		in.config.OnWrite(err)
		wake.After(in.ctx, in.config.Timeout)
	}
	// Abort may not have got this far yet, and nobody must hear of a vote that was not stored.
	in.transport.disconnect()
	return nil
}
