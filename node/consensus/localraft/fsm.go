package localraft

import (
	"bufio"
	"context"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
	"skerry/node/consensus/snapshots"
)

// FSM is the replicated state. Its methods are called one at a time.
type FSM interface {
	// Apply returns the result for the entry's Future.
	Apply(index uint64, entry []byte) any
	// Snapshot captures the state. The function that it returns runs while later entries are applied.
	Snapshot() func(io.Writer) error
	// Restore replaces the state.
	Restore(io.Reader) error
}

// fsmAdapter is a raft.FSM.
type fsmAdapter struct{ instance *Instance }

// Apply gives the result to the Proposer and not to raft, whose futures nobody watches.
func (a fsmAdapter) Apply(entry *raft.Log) any {
	in := a.instance
	if isStub(entry) {
		// The entry is read into a copy, since raft keeps its whole batch until the last is applied.
		whole := *entry
		if err := in.readStub(&whole); err != nil {
			in.Abort(err)
			return nil
		}
		entry = &whole
	}
	id := decodeProposalID(entry.Extensions)
	if id.term != entry.Term {
		return nil // See proposalID.
	}
	proposer := in.proposer.Load()
	proposedHere := proposer != nil && proposer.term == id.term
	if proposedHere {
		in.awaitSecondCopy(proposer.ctx, entry.Index)
	}
	if in.ctx.Err() != nil {
		return nil
	}
	began := time.Now()
	result := in.config.FSM.Apply(entry.Index, entry.Data)
	in.countApplied(entry, time.Since(began))
	if proposedHere {
		proposer.complete(id.serial, result)
	}
	return nil
}

func (a fsmAdapter) Snapshot() (raft.FSMSnapshot, error) {
	in := a.instance
	// An aborted instance has skipped entries, which a snapshot would claim to hold.
	if err := context.Cause(in.ctx); err != nil {
		return nil, err
	}
	in.resetReplay()
	in.limitTrailingEntries()
	return snapshots.WriterFunc(in.config.FSM.Snapshot()), nil
}

// Restore aborts the instance if it fails, since the state is then unknown.
func (a fsmAdapter) Restore(content io.ReadCloser) error {
	err := a.instance.checkLogFitsSnapshot()
	if err == nil {
		err = a.instance.config.FSM.Restore(bufio.NewReader(content))
	}
	if err != nil {
		a.instance.Abort(err)
	}
	return err
}

// awaitSecondCopy holds an entry of a sole voter back until another server has it too. Raft never waits for a server
// that has no vote, so in a cluster of two an acknowledged job would otherwise be on one disk only.
// It does not wait for a server that is down or is receiving a snapshot.
func (in *Instance) awaitSecondCopy(ctx context.Context, index uint64) {
	for {
		servers := in.Servers()
		if len(servers) == 1 || countVoters(servers) > 1 {
			return
		}
		advanced := in.followers.advanced.Next()
		copyComing := false
		for _, server := range servers {
			if server.Suffrage == raft.Voter {
				continue
			}
			progress := in.Progress(server.ID)
			if progress.MatchIndex >= index {
				return
			}
			if !progress.Unresponsive && !progress.installingSnapshot {
				copyComing = true
			}
		}
		// Nothing announces that a server has become unresponsive, so the wait is a short one.
		if !copyComing || !wake.On(ctx, advanced, in.config.Timeout/10) {
			return
		}
	}
}
