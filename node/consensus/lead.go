package consensus

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"skerry/internal/wake"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wire"
)

// lead runs a Term whenever raft makes this replica the leader.
func (r *replica) lead(ctx context.Context) {
	for leader := false; ctx.Err() == nil; {
		var serving sync.WaitGroup
		elected, deposed := context.WithCancel(ctx)
		if leader {
			number := r.raft.CurrentTerm()
			serving.Go(func() {
				// A term can end while raft still leads, as when a handover fails.
				for r.serve(elected, number); wake.After(elected, r.timeout); {
					r.serve(elected, number)
				}
			})
		}
		select {
		case <-ctx.Done():
		case leader = <-r.raft.LeaderCh(): // Even "true" means that the last term is over.
		}
		deposed()
		serving.Wait()
	}
}

func (r *replica) serve(elected context.Context, number uint64) {
	m := r.member
	r.transport.forgetFollowers()
	if await(elected, r.raft.Barrier(0)) != nil || r.raft.CurrentTerm() != number {
		return
	}
	hub, err := bus.StartHub()
	if err != nil {
		m.log.Error("cannot lead", "error", err)
		return
	}
	t := &Term{
		Cluster: m.dir.identity().Cluster, Epoch: r.epoch, Number: number, Hub: hub,
		r: r, queued: make(chan struct{}, 1), removals: make(chan removal),
		heirs: make(chan seat, 1), reach: newReach(),
	}
	t.ctx, t.end = context.WithCancel(elected)
	r.leading.Store(t)
	var workers sync.WaitGroup
	workers.Go(t.propose)
	var successor *seat
	if err := t.open(); err != nil {
		m.log.Error("cannot lead", "error", err)
	} else {
		m.log.Info("this node leads", "term", number)
		workers.Go(t.keepPublishing)
		if m.gossip != nil {
			workers.Go(t.watchUnheard)
			workers.Go(t.watchAddresses)
		}
		successor = t.steer(sync.OnceFunc(func() { workers.Go(t.deliver) }))
		m.log.Info("this node no longer leads", "term", number)
	}

	t.end()
	t.abandonPending()
	r.leading.Store(nil)
	m.mu.Lock()
	m.term = nil
	m.mu.Unlock()
	hub.Close()
	m.advertise(func(meta *gossip.Meta) { meta.Term = 0 })
	workers.Wait()
	if successor != nil {
		_ = await(elected, r.raft.LeadershipTransferToServer(successor.server.ID, successor.server.Address)) // If not, it leads on.
	}
}

// open lets nodes connect, and tells them to.
func (t *Term) open() error {
	m := t.r.member
	t.publishView()
	err := errors.Join(
		t.Hub.Serve(refreshSubject, t.serveRefresh),
		t.Hub.Serve(lookupSubject, func(name []byte, reply func([]byte)) {
			var member gossip.Member
			if m.gossip != nil {
				member, _ = m.gossip.Lookup(string(name))
			}
			reply(wire.Marshal(member.Peer))
		}))
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.term = t
	m.mu.Unlock()
	m.changes.fire()
	m.advertise(func(meta *gossip.Meta) { meta.Term = t.Number })
	if m.gossip != nil {
		m.gossip.Tell(wire.Marshal(view{Cluster: t.Cluster, Epoch: t.Epoch, Term: t.Number, Leader: m.bus.Self()}))
	}
	return nil
}

func (t *Term) deliver() {
	select {
	case t.r.member.terms <- t:
	case <-t.ctx.Done():
	}
}

// serveRefresh leaves a question unanswered if no majority confirms this leader.
func (t *Term) serveRefresh(request []byte, reply func([]byte)) {
	if string(request) != confirmRequest {
		reply(wire.Marshal(t.currentView()))
		return
	}
	go func() { // It ends with the term at the latest, and each node has one such question at a time.
		if t.verify() == nil {
			t.publishView()
			reply(wire.Marshal(t.currentView()))
		}
	}()
}

// keepPublishing goes on while a change of the voters waits for a commit that does not come.
func (t *Term) keepPublishing() {
	for wake.After(t.ctx, t.r.member.poll()) {
		t.publishView()
	}
}

// publishView tells every node who the replicas are and what is wrong, if that has changed.
func (t *Term) publishView() {
	t.publishing.Lock()
	defer t.publishing.Unlock()
	m := t.r.member
	last := t.currentView()
	v := t.describe()
	v.Serial = last.Serial
	if t.ctx.Err() != nil || reflect.DeepEqual(v, last) {
		return
	}
	v.Serial = max(last.Serial, m.currentView().Serial) + 1
	t.mu.Lock()
	t.view = v
	t.mu.Unlock()
	m.learn(v)
	_ = t.Hub.Publish(viewSubject, wire.Marshal(v)) // A node that misses it asks when it reconnects.
}

func (t *Term) describe() view {
	m := t.r.member
	v := view{
		Cluster: t.Cluster, Epoch: t.Epoch, Term: t.Number, Leader: m.bus.Self(),
		Unused: m.config.FSM.Unused(), Problems: m.config.FSM.Problems(m.config.Name),
	}
	v.Detached, v.Unreachable = t.reach.faults()
	seats := t.r.seats(m.members())
	slices.SortStableFunc(seats, func(a, b seat) int { return cmp.Compare(a.node.Name, b.node.Name) })
	var others []Replica
	for _, seat := range seats {
		if !seat.voter {
			others = append(others, Replica{Peer: seat.node})
			continue
		}
		v.Replicas = append(v.Replicas, Replica{Peer: seat.node, Voter: true})
		if seat.silent {
			v.Stalled = append(v.Stalled, seat.node.Name)
		}
		if m.diskFull(seat.node.Name) {
			v.Full = append(v.Full, seat.node.Name)
		}
	}
	v.Replicas = append(v.Replicas, others...)
	return v
}

// awaitSecondCopy holds an entry of a sole voter until a live replica has it
// too. Raft itself never waits for a replica that has no vote.
func (r *replica) awaitSecondCopy(ctx context.Context, index uint64) {
	for {
		servers := r.servers()
		if len(servers) == 1 || len(votersOf(servers)) > 1 {
			return
		}
		progressed := r.transport.progress.next()
		live := false
		for _, server := range servers {
			if server.Suffrage == raft.Voter {
				continue
			}
			stored, silence := r.transport.status(server.ID)
			if stored >= index {
				return
			}
			live = live || silence < r.patience() && silence != filling
		}
		if !live || !wake.On(ctx, progressed, r.timeout/10) {
			return
		}
	}
}
