package storage

// This file fills a new replica without raft's help, for founding and recovery, and reads one that may be damaged.

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"skerry/node/consensus/raftlog"
	"skerry/node/consensus/snapshots"
)

// FindDamage returns what is damaged in the closed replica in dir, or nil. It leaves out errors that are not damage.
func FindDamage(dir string) error {
	s, err := Open(dir, hclog.NewNullLogger())
	if errors.Is(err, raftlog.ErrDamaged) {
		return err
	}
	if err == nil {
		_ = s.Close() // Nothing was appended.
	}
	return nil
}

// Salvage visits the entries that follow the snapshot of the closed replica in dir, as far as they can be read.
// It returns the last index. It fails if the snapshot is damaged.
func Salvage(dir string, visit func(*raft.Log) error) (lastIndex uint64, err error) {
	_, snapshot, err := openVerifiedSnapshots(dir)
	if err != nil {
		return 0, err
	}
	return raftlog.Salvage(dir, snapshot.Index, visit)
}

func openVerifiedSnapshots(dir string) (*snapshots.Store, raft.SnapshotMeta, error) {
	store, err := snapshots.Open(dir, hclog.NewNullLogger())
	if err != nil {
		return nil, raft.SnapshotMeta{}, err
	}
	latest, err := store.Verify()
	return store, latest, err
}

// ImportSnapshot gives a new replica its snapshot, and that snapshot's term.
func (s *Storage) ImportSnapshot(meta raft.SnapshotMeta, content io.Reader) error {
	// The library uses a transport only to encode the servers' addresses.
	_, transport := raft.NewInmemTransport("")
	sink, err := s.Snapshots.Create(
		raft.SnapshotVersionMax, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, transport)
	if err != nil {
		return err
	}
	write := snapshots.WriterFunc(func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
	if err := write.Persist(sink); err != nil {
		return err
	}
	return s.setUint64(termKey, meta.Term)
}

// ImportReplica gives a new replica the snapshot of the closed one in dir, and its log as far as that is sound.
// It returns the last index. The entries are not synced until ForceSingleVoter.
func (s *Storage) ImportReplica(dir string) (lastIndex uint64, err error) {
	snapshot, err := s.copySnapshot(dir)
	if errors.Is(err, raftlog.ErrDamaged) {
		return 0, fmt.Errorf("%w; recover on another replica, or from a backup", err)
	}
	if err != nil {
		return 0, err
	}
	term := snapshot.Term
	lastIndex, err = raftlog.Salvage(dir, snapshot.Index, func(entry *raft.Log) error {
		term = max(term, entry.Term)
		return s.Log.Append([]*raft.Log{entry})
	})
	if err != nil {
		return 0, err
	}
	if lastIndex == 0 {
		return 0, errors.New("nothing of its log can be read; recover on another replica, or from a backup")
	}
	return lastIndex, s.setUint64(termKey, term)
}

// copySnapshot imports the snapshot in dir and returns its metadata, which is empty if there is no snapshot.
func (s *Storage) copySnapshot(dir string) (raft.SnapshotMeta, error) {
	store, meta, err := openVerifiedSnapshots(dir)
	if err != nil || meta.ID == "" {
		return meta, err
	}
	_, content, err := store.Open(meta.ID)
	if err != nil {
		return meta, err
	}
	defer content.Close()
	return meta, s.ImportSnapshot(meta, content)
}

// ForceSingleVoter appends a configuration in which this replica, on that node, is the only server. The entry gets the
// index and a term of its own. The whole log is safe on disk afterwards.
func (s *Storage) ForceSingleVoter(nodeID string, index uint64) error {
	self := raft.Server{
		Suffrage: raft.Voter,
		ID:       raft.ServerID(s.ID()),
		Address:  ServerAddress(s.ID(), nodeID),
	}
	entry := &raft.Log{
		Index: index,
		Term:  s.Uint64(termKey) + 1,
		Type:  raft.LogConfiguration,
		Data:  raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{self}}),
	}
	if err := s.Log.Append([]*raft.Log{entry}); err != nil {
		return err
	}
	if err := s.Log.Sync(); err != nil {
		return err
	}
	return s.setUint64(termKey, entry.Term)
}
