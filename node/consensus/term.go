package consensus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"skerry/bus"
	"skerry/node/consensus/autopilot"
	"skerry/node/consensus/localraft"
)

var (
	// ErrUnknown means that the term ended first. The entry may or may not be committed.
	ErrUnknown = localraft.ErrUnknown

	// ErrNotLeader means that this node does not lead, or no longer does.
	ErrNotLeader = errors.New("this node is not the leader")
)

// Term is one period in which this node leads. Of two, the later has the higher Epoch, or the same Epoch and a Number
// that is at least as high. lead.go begins and ends it. It is safe for concurrent use.
type Term struct {
	// Cluster is the cluster's random id.
	Cluster string
	// Epoch is 1 until the first Recover, which makes it the time of the recovery in Unix seconds.
	Epoch uint64
	// Number is raft's term.
	Number uint64
	// Hub is closed when the term ends. Subjects that start with "cluster." are taken.
	Hub *bus.Hub

	member       *Member
	replica      *replica
	proposer     *localraft.Proposer
	ctx          context.Context // It is the proposer's, and ends with the term.
	connectivity *connectivity

	// These two are read by the autopilot's loop, which is the only goroutine that changes the voters.
	removals     chan removal
	betterLeader chan autopilot.Server

	// publishMu is held while an info is made and sent, so that infos go out in the order of their serials.
	publishMu sync.Mutex
	mu        sync.Mutex // It guards the rest.
	published clusterInfo
	reboots   Reboots
}

// Future is the outcome of a proposal.
type Future = localraft.Future

// Context ends when the term does.
func (t *Term) Context() context.Context { return t.ctx }

// Propose adds the entry to the log, and never blocks. Entries are applied in the order of the calls, and if one is
// lost, so are all later ones of the term. The caller must not change the entry afterwards.
func (t *Term) Propose(entry []byte) Future { return t.proposer.Propose(entry) }

// confirm asks a majority whether this node still leads in this term. It fails with ErrNotLeader.
func (t *Term) confirm() error {
	if err := t.replica.raft.ConfirmLeadership(t.ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrNotLeader, err)
	}
	if t.replica.raft.CurrentTerm() != t.Number {
		return ErrNotLeader
	}
	return nil
}
