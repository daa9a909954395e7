package consensus

import (
	"errors"
	"io"
	"os"
	"time"

	"skerry/internal/wake"

	"github.com/hashicorp/raft"

	"skerry/node/consensus/raftlog"
)

// stores is the storage as raft sees it. Raft panics when certain reads and
// writes fail, so those failures stop the replica, or wait, instead.
type stores struct {
	*raftlog.Log
	*snapshotStore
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
		wake.Nudge(s.r.unsynced)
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
	meta, content, err := s.snapshotStore.Open(id)
	superseded := errors.Is(err, os.ErrNotExist) && s.replaced(id)
	if err != nil && !superseded {
		s.r.abort(err)
	}
	return meta, content, err
}

func (s stores) Get(key []byte) ([]byte, error) { return s.r.storage.vote.Get(string(key)), nil }

func (s stores) GetUint64(key []byte) (uint64, error) { return s.r.storage.number(string(key)), nil }

func (s stores) SetUint64(key []byte, n uint64) error { return s.Set(key, encodeNumber(n)) }

func (s stores) Set(key, value []byte) error {
	for s.r.ctx.Err() == nil {
		began := time.Now()
		err := s.r.storage.vote.Set(map[string][]byte{string(key): value})
		if err == nil {
			s.r.allowForVote(syncsPerVote * time.Since(began))
			return nil
		}
		_ = s.r.member.noteWrite(err)
		wake.After(s.r.ctx, s.r.timeout)
	}
	s.r.transport.hangUp() // So nobody hears of a vote that was not stored.
	return nil
}
