package consensus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"skerry/internal/wake"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/gossip"
)

var errBehind = errors.New("it has not caught up")

// patience is how long a follower may take nothing before it counts as silent.
func (r *replica) patience() time.Duration { return 2 * r.timeout }

// seats joins raft's configuration with what the transport and gossip know.
func (r *replica) seats(members []gossip.Member) (seats []seat) {
	for _, server := range r.servers() {
		id, node := splitAddress(server.Address)
		s := seat{server: server, node: r.member.locate(node), voter: server.Suffrage == raft.Voter, leader: id == r.id, eligible: true}
		var silence time.Duration
		if !s.leader {
			s.stored, silence = r.transport.status(server.ID)
		}
		s.silent, s.lost = silence > r.patience(), silence > max(time.Duration(r.member.grace.Load()), r.patience())
		seats = append(seats, s.withGossip(members, s.leader || r.transport.reached(server.ID)))
	}
	return seats
}

// withGossip adds what the seat's node says of itself. Gossip lags, so a replica that answers is believed over it.
func (s seat) withGossip(members []gossip.Member, answers bool) seat {
	replica, node := splitAddress(s.server.Address)
	for _, member := range members {
		if member.ID == node {
			s.eligible = member.Voter
		}
		disowned := member.Name == s.node.Name && !member.Quiet() && member.Replica != replica
		// A voter is not waited for: each new leader would count it as sound again, and dismiss its successor.
		if disowned && (s.silent || s.voter && !answers) {
			s.silent = true
			s.lost = true
		}
	}
	return s
}

// steering is the leader's loop over the voters.
type steering struct {
	*Term
	shunned map[string]time.Time // Nodes that could not be enlisted, and until when to pass them over.
}

// steer keeps the right voters until the term ends, or returns the seat that should lead instead.
// It calls founded whenever the founders have had their votes.
func (t *Term) steer(founded func()) *seat {
	m := t.r.member
	s := steering{t, map[string]time.Time{}}
	const shortestPause = 2 * time.Millisecond
	for retry := shortestPause; t.ctx.Err() == nil; {
		changed := m.changes.next()
		members := m.members()
		seats := t.r.seats(members)
		s.discountUnheard(seats)
		next := nextMove(seats, s.spares(seats, members))
		t.publishView()
		if s.foundingDone(seats, members, next) {
			founded()
		}
		wait := m.poll()
		switch next.action {
		case abdicate:
			return &next.seat
		case rest:
			s.retireStrays(seats, members)
		default:
			if s.make(next) == nil {
				retry = shortestPause
				continue
			}
			wait, retry = retry, min(2*retry, m.poll())
		}
		select {
		case <-t.ctx.Done():
		case <-changed:
		case <-time.After(wait):
		case heir := <-t.heirs:
			return &heir
		case request := <-t.removals:
			request.done <- s.remove(request.name, seats)
		}
	}
	return nil
}

// discountUnheard keeps votes from nodes that take entries but do not connect to the leader. They run no jobs,
// and the others might be as little able to follow them.
func (s steering) discountUnheard(seats []seat) {
	grace := max(time.Duration(s.r.member.grace.Load()), detachedAfter)
	for i := range seats {
		seat := &seats[i]
		silence := s.reach.silence(seat.node.ID)
		if seat.leader || silence < unheardAfter || seat.voter && silence < grace {
			continue
		}
		seat.silent = true
		seat.lost = seat.lost || silence >= grace
	}
}

func (s steering) shun(node string) { s.shunned[node] = time.Now().Add(2 * s.r.member.poll()) }

// spares lists the willing nodes that are connected to the leader and have no seat, founders first.
func (s steering) spares(seats []seat, members []gossip.Member) (spares []bus.Peer) {
	maps.DeleteFunc(s.shunned, func(_ string, until time.Time) bool { return time.Now().After(until) })
	founders := s.r.member.dir.identity().Awaited
	var first []bus.Peer
	founderComing := false
	for _, member := range members {
		_, shunned := s.shunned[member.ID]
		seated := slices.ContainsFunc(seats, func(seat seat) bool {
			return seat.node.ID == member.ID && (!seat.lost || string(seat.server.ID) == member.Replica)
		})
		founder := slices.Contains(founders, member.Name)
		switch {
		case !member.Voter || member.Quiet() || shunned || seated:
		case !s.reach.connected(member.ID):
			founderComing = founderComing || founder && s.reach.silence(member.ID) < detachedAfter
		case founder:
			first = append(first, member.Peer)
		default:
			spares = append(spares, member.Peer)
		}
	}
	if founderComing {
		return first
	}
	return append(first, spares...)
}

// foundingDone holds back a new cluster's first job while only one disk would have it.
func (s steering) foundingDone(seats []seat, members []gossip.Member, next move) bool {
	dir := s.r.member.dir
	founders := dir.identity().Awaited
	if len(founders) == 0 {
		return true
	}
	if count(seats, func(s seat) bool { return s.voter }) < maxFounders {
		if next.action != rest || len(unseated(founders, s.currentView().Replicas, members)) > 0 {
			return false
		}
	}
	return s.r.member.noteWrite(dir.update(func(self *identity) { self.Awaited = nil })) == nil
}

// unseated lists the founders that should be replicas and are not.
func unseated(founders []string, replicas []Replica, members []gossip.Member) []string {
	return slices.DeleteFunc(slices.Clone(founders), func(name string) bool {
		return slices.ContainsFunc(replicas, func(r Replica) bool { return r.Name == name }) ||
			slices.ContainsFunc(members, func(m gossip.Member) bool { return m.Name == name && !m.Voter })
	})
}

func (s steering) make(next move) (err error) {
	r := s.r
	name := next.seat.node.Name
	var done string
	switch next.action {
	case enlist:
		name, done, err = next.node.Name, "added a replica", s.enlist(next.node)
	case promote:
		done, err = "gave a replica a vote", r.promote(s.ctx, next.seat)
	case demote:
		done, err = "took a replica's vote", await(s.ctx, r.raft.DemoteVoter(next.seat.server.ID, 0, 0))
	case dismiss:
		done, err = "removed a replica", await(s.ctx, r.raft.RemoveServer(next.seat.server.ID, 0, 0))
	case rest, abdicate:
	}
	if err == nil {
		r.member.log.Info(done, "node", name)
	}
	return err
}

func (s steering) enlist(node bus.Peer) error {
	m := s.r.member
	// The node gives up a damaged log when it is enlisted, which is safe only while a majority does without it.
	if member, _ := m.gossip.LookupID(node.ID); member.Damaged {
		if err := s.verify(); err != nil {
			return err
		}
	}
	a, err := m.call(s.ctx, node, call{Ask: askEnlist, Cluster: s.Cluster, Epoch: s.Epoch})
	id := raft.ServerID(a.Replica)
	if err == nil && slices.ContainsFunc(s.r.servers(), func(server raft.Server) bool { return server.ID == id }) {
		err = errors.New("it is one already")
	}
	if err != nil {
		m.log.Debug("cannot add a replica", "node", node.Name, "error", err)
		s.shun(node.ID)
		return err
	}
	s.r.transport.note(id, func(f *follower) { *f = follower{answered: time.Now()} })
	return await(s.ctx, s.r.raft.AddNonvoter(id, raftAddress(a.Replica, node.ID), 0, 0))
}

// promote gives a vote to a replica that has caught up. Raft's AddVoter does not wait for that.
func (r *replica) promote(ctx context.Context, s seat) error {
	catchUp, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	for target := r.raft.LastIndex(); ; {
		progressed := r.transport.progress.next()
		if stored, _ := r.transport.status(s.server.ID); stored >= target {
			break
		}
		if !wake.On(catchUp, progressed, r.timeout) {
			return errBehind
		}
	}
	if _, err := r.member.call(ctx, s.node, call{Ask: askReady, Replica: string(s.server.ID)}); err != nil {
		return err
	}
	return await(ctx, r.raft.AddVoter(s.server.ID, s.server.Address, 0, 0))
}

// retireStrays tells nodes that run a replica with no seat to delete it.
func (s steering) retireStrays(seats []seat, members []gossip.Member) {
	for _, member := range members {
		seated := slices.ContainsFunc(seats, func(seat seat) bool {
			return string(seat.server.ID) == member.Replica || member.Damaged && seat.node.ID == member.ID
		})
		_, shunned := s.shunned[member.ID]
		stray := (member.Replica != "" || member.Damaged) && !seated
		if !stray || member.Quiet() || shunned || member.Epoch != s.Epoch {
			continue
		}
		// Whatever comes of it, gossip needs time to tell.
		s.shun(member.ID)
		if s.verify() == nil {
			_, _ = s.r.member.call(s.ctx, member.Peer, call{Ask: askRetire, Replica: member.Replica, Term: s.Number})
		}
	}
}
