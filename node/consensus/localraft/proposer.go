package localraft

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

const (
	// maxUncommitted bounds the bytes that wait to be committed. Past it, the disk or the followers cannot keep up.
	// The Proposer then stops, rather than drop one entry among many.
	maxUncommitted = 512 << 20
	// maxBytesInRaft is how much of that raft gets at a time. It copies and syncs all that it has as one batch, and
	// commits nothing meanwhile.
	maxBytesInRaft = 16 << 20
)

// ErrUnknown means that the Proposer stopped first. The entry may or may not be committed.
var ErrUnknown = errors.New("the leader changed, so the outcome is unknown")

// proposalID is stored with each entry, as its extensions.
//
// Raft gives an entry whichever term is current when the entry reaches it. One that was decided in an earlier term
// may no longer fit the state, which another leader has changed meanwhile. So every replica ignores an entry whose term
// is not the one for which it was proposed.
type proposalID struct {
	term   uint64
	serial uint64 // It counts the proposals of one Proposer.
}

func (id proposalID) encode() []byte {
	data := binary.AppendUvarint(nil, id.term)
	return binary.AppendUvarint(data, id.serial)
}

// decodeProposalID returns zeros for what it cannot read.
func decodeProposalID(data []byte) proposalID {
	term, length := binary.Uvarint(data)
	serial, _ := binary.Uvarint(data[max(length, 0):])
	return proposalID{term: term, serial: serial}
}

// Proposer adds entries to the log during one term, in order and without blocking. It is safe for concurrent use.
type Proposer struct {
	instance *Instance
	term     uint64
	ctx      context.Context
	cancel   context.CancelFunc
	queued   chan struct{} // It wakes Run.

	mu           sync.Mutex // It guards the fields below.
	lastSerial   uint64
	unsent       []raft.Log  // Run has yet to give these to raft.
	pending      []*proposal // These have not been applied yet. The oldest comes first.
	pendingBytes int
	bytesInRaft  int // This much of pendingBytes has been given to raft.
}

// proposal is one entry on its way. The result and the error are set before done is closed.
type proposal struct {
	serial uint64
	size   int
	done   chan struct{}
	result any
	err    error
}

// Future is the outcome of a proposal.
type Future struct{ proposal *proposal }

// Done is closed when Wait would not block.
func (f Future) Done() <-chan struct{} { return f.proposal.done }

// Wait returns what the FSM made of the entry, which is then safe on a majority, or [ErrUnknown].
func (f Future) Wait() (any, error) {
	<-f.proposal.done
	return f.proposal.result, f.proposal.err
}

// NewProposer returns the proposer for a term that this instance leads. The caller must call Run, and must call Close
// before it makes the next one.
func (in *Instance) NewProposer(ctx context.Context, term uint64) *Proposer {
	p := &Proposer{instance: in, term: term, queued: make(chan struct{}, 1)}
	p.ctx, p.cancel = context.WithCancel(ctx)
	in.proposer.Store(p)
	return p
}

// Context ends when the proposer stops taking entries.
func (p *Proposer) Context() context.Context { return p.ctx }

// Propose adds the entry to the log, and never blocks. Entries are applied in the order of the calls, and if one is
// lost, so are all later ones. The caller must not change the entry afterwards.
func (p *Proposer) Propose(entry []byte) Future {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastSerial++
	next := &proposal{serial: p.lastSerial, size: len(entry), done: make(chan struct{})}
	p.pendingBytes += next.size
	if p.pendingBytes > maxUncommitted {
		p.cancel()
	}
	if p.ctx.Err() != nil {
		next.err = ErrUnknown
		close(next.done)
		return Future{next}
	}
	id := proposalID{term: p.term, serial: next.serial}
	p.pending = append(p.pending, next)
	p.unsent = append(p.unsent, raft.Log{Data: entry, Extensions: id.encode()})
	wake.Nudge(p.queued)
	return Future{next}
}

// Run feeds raft, whose queue blocks when it is full, until the proposer stops. Raft refuses an entry only as it gives
// up the lead, which ends the term, so its futures need no watching.
func (p *Proposer) Run() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.queued:
		}
		for _, entry := range p.takeBatch() {
			if p.ctx.Err() != nil {
				return
			}
			p.instance.ApplyLog(entry, 0)
		}
	}
}

// takeBatch returns the unsent entries for which raft has room.
func (p *Proposer) takeBatch() []raft.Log {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := 0
	for count < len(p.unsent) && p.bytesInRaft < maxBytesInRaft {
		p.bytesInRaft += len(p.unsent[count].Data)
		count++
	}
	batch := slices.Clone(p.unsent[:count])
	clear(p.unsent[:count]) // The array must not keep the entries alive.
	p.unsent = p.unsent[count:]
	return batch
}

// complete ends the Future of an entry that has been applied.
func (p *Proposer) complete(serial uint64, result any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return // The wait for a second copy may have been cut short, so success must not be reported.
	}
	if len(p.pending) == 0 || p.pending[0].serial != serial {
		return
	}
	oldest := p.pending[0]
	p.pending[0] = nil // The array must not keep the result alive.
	p.pending = p.pending[1:]
	p.pendingBytes -= oldest.size
	p.bytesInRaft -= oldest.size
	if len(p.unsent) > 0 {
		wake.Nudge(p.queued)
	}
	oldest.result = result
	close(oldest.done)
}

// Close stops the proposer, and ends every pending Future with [ErrUnknown]. It does not wait for Run.
func (p *Proposer) Close() {
	p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, abandoned := range p.pending {
		abandoned.err = ErrUnknown
		close(abandoned.done)
	}
	p.pending = nil
	p.unsent = nil
	p.instance.proposer.Store(nil)
}
