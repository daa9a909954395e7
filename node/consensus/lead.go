package consensus

// This file begins a Term when raft elects the replica, owns that term's goroutines, and ends it.

import (
	"context"
	"slices"
	"sync"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/node/consensus/autopilot"
	"skerry/node/consensus/localraft"
)

// announcements is how many packets a new leader sends a node at most. The pauses double, and add up to about 2 s.
const announcements = 7

// leadWhenElected follows raft's leadership until ctx ends.
func (r *replica) leadWhenElected(ctx context.Context) {
	isLeader := false
	for ctx.Err() == nil {
		elected, endElected := context.WithCancel(ctx)
		var leading sync.WaitGroup
		if isLeader {
			number := r.raft.CurrentTerm()
			leading.Go(func() { r.leadWhileElected(elected, number) })
		}
		// Raft drops a change that nobody has read yet, so even "true" means that the last term is over.
		select {
		case <-ctx.Done():
		case isLeader = <-r.raft.LeaderCh():
		}
		endElected()
		leading.Wait()
	}
}

// leadWhileElected runs one Term after another. A Term can end while raft still leads, as when a transfer fails.
func (r *replica) leadWhileElected(elected context.Context, number uint64) {
	for {
		r.runTerm(elected, number)
		if !wake.After(elected, r.member.config.Timeout) {
			return
		}
	}
}

// runTerm runs one Term to its end, and then passes the lead on if the term ended for that.
func (r *replica) runTerm(elected context.Context, number uint64) {
	m := r.member
	r.raft.ForgetFollowers()
	// After the barrier, the FSM has applied every entry of earlier terms.
	err := localraft.Await(elected, r.raft.Barrier(0))
	if err != nil || r.raft.CurrentTerm() != number {
		return
	}
	t, err := r.newTerm(elected, number)
	if err != nil {
		m.log.Error("cannot lead", "error", err)
		return
	}
	if successor := t.run(); successor != nil {
		_ = r.transferLeadership(elected, *successor) // If this fails, the node leads on.
	}
}

func (r *replica) newTerm(elected context.Context, number uint64) (*Term, error) {
	hub, err := bus.StartHub(r.member.log)
	if err != nil {
		return nil, err
	}
	proposer := r.raft.NewProposer(elected, number)
	return &Term{
		Cluster:      r.member.dir.Identity().Cluster,
		Epoch:        r.files.Epoch(),
		Number:       number,
		Hub:          hub,
		member:       r.member,
		replica:      r,
		proposer:     proposer,
		ctx:          proposer.Context(),
		connectivity: newConnectivity(),
		removals:     make(chan removal),
		betterLeader: make(chan autopilot.Server, 1),
	}, nil
}

// run returns when the term and all its goroutines have ended. It returns the voter that should lead instead, or nil.
func (t *Term) run() *autopilot.Server {
	m := t.member
	var workers sync.WaitGroup
	defer workers.Wait()
	defer t.close()

	workers.Go(t.proposer.Run)
	if err := t.open(); err != nil {
		m.log.Error("cannot lead", "error", err)
		return nil
	}
	m.log.Info("this node leads", "term", t.Number)
	workers.Go(t.keepPublishing)
	if m.gossip != nil {
		workers.Go(t.announce)
		workers.Go(t.watchSilentNodes)
		workers.Go(t.watchAddresses)
	}
	deliverOnce := sync.OnceFunc(func() { workers.Go(t.deliver) })
	successor := t.runAutopilot(deliverOnce)
	m.log.Info("this node no longer leads", "term", t.Number)
	return successor
}

// open lets nodes connect.
func (t *Term) open() error {
	m := t.member
	t.publishInfo()
	if err := t.Hub.Serve(refreshSubject, t.serveRefresh); err != nil {
		return err
	}
	if err := t.Hub.Serve(lookupSubject, m.serveLookup); err != nil {
		return err
	}
	m.setTerm(t)
	m.changes.Notify()
	m.updateMeta(func(meta *gossip.Meta) { meta.Term = t.Number })
	return nil
}

// announce sends a packet that names this leader to every node, and then again to those that have not connected, since
// a packet may be lost. A node that is still connected to a silent leader would need seconds to notice.
func (t *Term) announce() {
	m := t.member
	hint := wire.Marshal(t.hint())
	needsNoHint := func(member gossip.Member) bool {
		return member.Down() || member.ID == m.ID() || t.connectivity.connected(member.ID)
	}
	pause := m.intervals.retry
	for range announcements {
		m.gossip.Send(hint, slices.DeleteFunc(m.members(), needsNoHint))
		if !wake.After(t.ctx, pause) {
			return
		}
		pause *= 2
	}
}

// deliver gives the term to the member's caller, who then begins to serve the cluster.
func (t *Term) deliver() {
	select {
	case t.member.terms <- t:
	case <-t.ctx.Done():
	}
}

// close ends the term's context, fails the entries that are on their way, and disconnects the nodes.
func (t *Term) close() {
	t.proposer.Close()
	t.member.setTerm(nil)
	t.Hub.Close()
	t.member.updateMeta(func(meta *gossip.Meta) { meta.Term = 0 })
}
