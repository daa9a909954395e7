// Package replica is a node's copy of the cluster's state and history, which the raft log drives.
package replica

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"skerry/node/history"
	"skerry/node/state"
)

// Replica is this node's copy of the state and of history: the machine that the log drives.
// On a node that is no replica it stays empty, and opens no file.
type Replica struct {
	dir     string
	log     *slog.Logger
	fail    context.CancelCauseFunc
	history atomic.Pointer[history.Store]
	used    atomic.Bool // The state has held a job.
	unsaved atomic.Bool // The last flush of history failed.

	mu          sync.Mutex // Also guards the Core of a term.
	state       *state.State
	index       uint64
	lastEntryAt time.Time // Zero until an entry has been applied.
	broken      error
}

// New makes an empty replica, which calls fail if it meets data that it cannot read.
func New(dir string, log *slog.Logger, fail context.CancelCauseFunc) *Replica {
	return &Replica{dir: dir, log: log, fail: fail, state: state.New()}
}

func historyPath(dir string) string { return filepath.Join(dir, "history.db") }

// Open opens the history, when the node becomes a replica. The log and the other replicas make good a damaged file.
func (r *Replica) Open() error {
	store, err := history.Open(historyPath(r.dir), r.log)
	if err == nil {
		r.history.Store(store)
	}
	return err
}

// Diverged sets aside a history that a recovery elsewhere has disowned.
func (r *Replica) Diverged() error { return r.history.Load().Clear() }

// Close closes the history, after the log has stopped.
func (r *Replica) Close() error {
	if store := r.history.Load(); store != nil {
		return store.Close()
	}
	return nil
}

// Apply applies one entry, and returns its *state.Effects.
func (r *Replica) Apply(index uint64, data []byte) any {
	entry, err := state.Decode(data)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken = cmp.Or(r.broken, err)
	if r.broken != nil {
		r.fail(r.broken) // Skipping the entry would fork this copy from the others.
		return nil
	}
	epoch := r.state.Epoch
	lastRow := r.state.LastRow
	effects := r.state.Apply(entry)
	r.index = index
	r.lastEntryAt = entry.At
	r.used.Store(r.state.LastJob != 0)
	if epoch != 0 && r.state.Epoch > epoch {
		// A recovery may have cut the log short of history. When the entry is replayed, so are all later rows.
		r.history.Load().Rewind(lastRow)
	}
	r.history.Load().Add(effects.Rows)
	return &effects
}

// Snapshot captures the state. It is written only once history has every row that the log before it made.
func (r *Replica) Snapshot() func(io.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	write := r.state.Snapshot()
	broken := r.broken
	store := r.history.Load()
	return func(w io.Writer) error {
		if broken == nil && store != nil {
			broken = store.Flush()
		}
		if broken != nil {
			return broken
		}
		return write(w)
	}
}

// Restore replaces the state.
func (r *Replica) Restore(from io.Reader) error {
	restored, err := state.Restore(bufio.NewReader(from))
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = restored
	r.used.Store(restored.LastJob != 0)
	r.history.Load().Expect(restored.LastRow)
	return nil
}

// History is the store of ended jobs, or nil until the node has become a replica.
func (r *Replica) History() *history.Store { return r.history.Load() }

// Locked calls look with the state, and applies no entry meanwhile. Only Apply may change the state.
func (r *Replica) Locked(look func(*state.State)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	look(r.state)
}

// Ready reports whether history is whole.
func (r *Replica) Ready() bool {
	store := r.history.Load()
	return store != nil && store.Gap().Empty()
}

// Unused reports whether the state has never held a job.
func (r *Replica) Unused() bool { return !r.used.Load() }

// Uses reports whether an entry may add a job.
func (r *Replica) Uses(data []byte) bool {
	entry, err := state.Decode(data)
	return err != nil || entry.Submitted != nil
}
