package consensus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"skerry/internal/wake"

	"github.com/hashicorp/raft"

	"skerry/bus"
)

// maxUncommitted bounds the bytes that wait to be committed. Past it the disk or
// the followers cannot keep up, and the term ends rather than drop one entry among many.
const maxUncommitted = 512 << 20

var (
	// ErrUnknown means that the term ended first. The entry may or may not be committed.
	ErrUnknown = errors.New("the leader changed, so the outcome is unknown")

	// ErrNotLeader means that this node does not lead, or no longer does.
	ErrNotLeader = errors.New("this node is not the leader")
)

// Term is one spell of leadership. Of two, the later has the higher Epoch, or
// the same Epoch and a Number that is at least as high.
type Term struct {
	Cluster string // The cluster's random id.
	Epoch   uint64 // 1 until the first Recover, which makes it the time of recovery in Unix seconds.
	Number  uint64
	Hub     *bus.Hub // Closed when the term ends. Subjects that start with "cluster." are taken.

	r        *replica
	ctx      context.Context
	end      context.CancelFunc
	queued   chan struct{}
	removals chan removal
	heirs    chan seat // Receives a voter that should lead instead.
	reach    *reach

	publishing sync.Mutex // Held while a view is made and sent.

	mu      sync.Mutex
	view    view
	serial  uint64
	unsent  []raft.Log
	pending []*outcome // In the order of their serials.
	bytes   int
}

// Context ends when the leadership does.
func (t *Term) Context() context.Context { return t.ctx }

// Future is the outcome of a Commit.
type Future struct{ *outcome }

type outcome struct {
	serial uint64
	size   int
	done   chan struct{}
	result any
	err    error
}

// Done is closed when Wait would not block.
func (f Future) Done() <-chan struct{} { return f.done }

// Wait returns what the Machine made of the entry, which is then safe on a majority, or [ErrUnknown].
func (f Future) Wait() (any, error) {
	<-f.done
	return f.result, f.err
}

// Commit adds the entry to the log, and never blocks. Entries are applied in the
// order of the calls, and if one is lost, so are all later ones of the term. The
// caller must not change the entry afterwards.
func (t *Term) Commit(entry []byte) Future {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serial++
	o := &outcome{serial: t.serial, size: len(entry), done: make(chan struct{})}
	t.bytes += o.size
	if t.bytes > maxUncommitted {
		t.end()
	}
	if t.ctx.Err() != nil {
		o.err = ErrUnknown
		close(o.done)
		return Future{o}
	}
	t.pending = append(t.pending, o)
	t.unsent = append(t.unsent, raft.Log{Data: entry, Extensions: stamp(t.Number, o.serial)})
	wake.Nudge(t.queued)
	return Future{o}
}

// propose feeds raft, whose queue blocks when full. Raft refuses an entry only
// as it gives up the lead, which ends the term, so its futures need no watching.
func (t *Term) propose() {
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-t.queued:
		}
		t.mu.Lock()
		batch := t.unsent
		t.unsent = nil
		t.mu.Unlock()
		for _, entry := range batch {
			if t.ctx.Err() != nil {
				return
			}
			t.r.raft.ApplyLog(entry, 0)
		}
	}
}

func (t *Term) complete(serial uint64, result any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// After the end, the wait for a second copy may have been cut short.
	if t.ctx.Err() != nil || len(t.pending) == 0 || t.pending[0].serial != serial {
		return
	}
	o := t.pending[0]
	t.pending[0], t.pending = nil, t.pending[1:]
	t.bytes -= o.size
	o.result = result
	close(o.done)
}

func (t *Term) abandonPending() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range t.pending {
		o.err = ErrUnknown
		close(o.done)
	}
	t.pending = nil
	t.unsent = nil
}

// verify asks a majority whether this node still leads.
func (t *Term) verify() error {
	var check raft.Future
	if servers := t.r.servers(); len(servers) > 2 && len(votersOf(servers)) < len(servers) {
		check = t.r.raft.Barrier(0) // VerifyLeader would count replicas that have no vote.
	} else {
		check = t.r.raft.VerifyLeader()
	}
	if err := errors.Join(await(t.ctx, check), t.ctx.Err()); err != nil {
		return fmt.Errorf("%w: %w", ErrNotLeader, err)
	}
	if t.r.raft.CurrentTerm() != t.Number {
		return ErrNotLeader
	}
	return nil
}

func (t *Term) currentView() view {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.view
}
