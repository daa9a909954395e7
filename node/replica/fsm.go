package replica

// This file makes a Replica a consensus.FSM. Raft calls Apply, Snapshot and Restore from one goroutine.

import (
	"bufio"
	"io"

	"skerry/node/state"
)

// Apply applies one committed entry, and returns its *state.Effects.
// If the entry or an earlier one cannot be read, it stops the daemon and returns nil.
func (r *Replica) Apply(index uint64, data []byte) any {
	entry, err := state.Decode(data)

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.decodeErr == nil {
		r.decodeErr = err
	}
	if r.decodeErr != nil {
		r.stopDaemon(r.decodeErr) // Skipping the entry would make this copy differ from the others.
		return nil
	}

	epochBefore := r.state.Epoch
	lastRowBefore := r.state.LastRow
	effects := r.state.Apply(entry)
	r.lastIndex = index
	r.lastEntryAt = entry.At
	r.hasHadJob.Store(r.state.LastJob != 0)

	followsRecovery := epochBefore != 0 && r.state.Epoch > epochBefore
	if followsRecovery {
		// The recovery may have cut entries whose rows are in history, and the state will use their numbers again.
		// When this entry is replayed, the rewind drops sound rows too, but the later entries then make them again.
		r.History().Rewind(lastRowBefore)
	}
	r.History().Add(effects.Rows)
	return &effects
}

// Snapshot captures the state, and returns a function that writes it while later entries are applied.
// That function flushes history first, since raft drops the entries before a snapshot.
func (r *Replica) Snapshot() func(io.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	writeState := r.state.Snapshot()
	decodeErr := r.decodeErr
	store := r.History()

	return func(w io.Writer) error {
		if decodeErr != nil {
			return decodeErr // Raft would take the snapshot to include entries that were never applied.
		}
		if store != nil {
			if err := store.Flush(); err != nil {
				return err
			}
		}
		return writeState(w)
	}
}

// Restore replaces the state with a snapshot. Any rows that the snapshot counts and history lacks become its gap.
func (r *Replica) Restore(snapshot io.Reader) error {
	restored, err := state.Restore(bufio.NewReader(snapshot))
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = restored
	r.hasHadJob.Store(restored.LastJob != 0)
	r.History().Expect(restored.LastRow)
	return nil
}

// Ready reports whether history is whole, as a leader's must be.
func (r *Replica) Ready() bool {
	store := r.History()
	return store != nil && store.Gap().Empty()
}

// Unused reports whether the state has never held a job, so that nothing would be missed if it were dropped.
func (r *Replica) Unused() bool { return !r.hasHadJob.Load() }

// Uses reports whether applying an entry may make Unused false. For all we know, an unreadable entry does.
func (r *Replica) Uses(data []byte) bool {
	entry, err := state.Decode(data)
	return err != nil || entry.Submitted != nil
}
