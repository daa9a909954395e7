package replica

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"skerry/node/history"
	"skerry/node/state"
)

// Replica is this node's copy of the state and of history. It is safe for concurrent use.
type Replica struct {
	dir        string
	log        *slog.Logger
	stopDaemon context.CancelCauseFunc

	// These are atomic so that they can be read without waiting for mu, which Apply and the leader take often.
	history     atomic.Pointer[history.Store] // It is nil until Open.
	hasHadJob   atomic.Bool                   // A job has been submitted to this state at some time.
	flushFailed atomic.Bool                   // The last periodic flush of history failed.

	// mu guards the fields below. Through Locked it also guards all that the leader derives from the state.
	mu          sync.Mutex
	state       *state.State
	lastIndex   uint64    // This is raft's index of the last entry that was applied.
	lastEntryAt time.Time // This is the time in that entry, or zero if none has been applied.
	decodeErr   error     // If it is set, an entry could not be read, and the state stays as it was before that.
}

// New makes an empty replica that keeps its history in dir. It calls stopDaemon if it meets an entry that it cannot
// read.
func New(dir string, log *slog.Logger, stopDaemon context.CancelCauseFunc) *Replica {
	return &Replica{
		dir:        dir,
		log:        log,
		stopDaemon: stopDaemon,
		state:      state.New(),
	}
}

func historyPath(dir string) string { return filepath.Join(dir, "history.db") }

// Open opens the history. It must be called when the node becomes a replica, before any entry or snapshot arrives.
// A damaged file is no error, since the log and the other replicas supply its rows again.
func (r *Replica) Open() error {
	store, err := history.Open(historyPath(r.dir), r.log)
	if err != nil {
		return err
	}
	r.history.Store(store)
	return nil
}

// Diverged sets the history aside and starts an empty one. It is called when the cluster has been recovered from
// another copy, so that this node's rows may not be the cluster's.
func (r *Replica) Diverged() error { return r.History().Clear() }

// Close flushes and closes the history. Raft must have stopped.
func (r *Replica) Close() error {
	store := r.History()
	if store == nil {
		return nil
	}
	return store.Close()
}

// History returns the store of ended jobs, or nil until the node has become a replica.
func (r *Replica) History() *history.Store { return r.history.Load() }

// Locked calls look with the state, and applies no entry meanwhile. Look must not change the state.
func (r *Replica) Locked(look func(*state.State)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	look(r.state)
}
