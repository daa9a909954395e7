package consensus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/gossip"
)

// From any mix of seats the moves must end, keep a majority that answers, and leave an odd number of voters.
func TestMovesSettleSafely(t *testing.T) {
	for seed := range uint64(20000) {
		random := rand.New(rand.NewPCG(seed, 0))
		seats := []seat{{node: bus.Peer{ID: "leader"}, voter: true, leader: true, eligible: random.IntN(6) > 0}}
		for i := range random.IntN(7) {
			s := seat{node: bus.Peer{ID: fmt.Sprint("seat", i)}, voter: random.IntN(4) > 0, eligible: random.IntN(6) > 0, silent: random.IntN(3) == 0}
			s.lost = s.silent && random.IntN(2) == 0
			seats = append(seats, s)
		}
		var spares []bus.Peer
		for i := range random.IntN(4) {
			spares = append(spares, bus.Peer{ID: fmt.Sprint("spare", i)})
		}
		if !majorityAnswers(seats) {
			continue
		}
		before := count(seats, func(s seat) bool { return s.voter })
		withdrawn := slices.ContainsFunc(seats, func(s seat) bool { return s.voter && !s.eligible }) // An operator's choice.
		for step := 0; ; step++ {
			next := nextMove(seats, spares)
			if next.action == rest {
				break
			}
			seats, spares = play(next, seats, spares)
			if step > 30 || !majorityAnswers(seats) {
				t.Fatalf("seed %d, step %d: %+v led to %+v", seed, step, next, seats)
			}
		}
		voters := count(seats, func(s seat) bool { return s.voter })
		if withdrawn && slices.ContainsFunc(seats, func(s seat) bool { return s.silent && !s.lost }) ||
			count(seats, seat.healthy) == 0 {
			continue // The unwilling must stay until somebody can take over.
		}
		if voters%2 == 0 || voters > 5 || before >= 3 && voters < 3 && !withdrawn {
			t.Fatalf("seed %d: %d voters became %+v", seed, before, seats)
		}
		if len(spares) > 0 && count(seats, func(s seat) bool { return s.lost || !s.eligible }) > 0 {
			t.Fatalf("seed %d: a spare was left beside %+v", seed, seats)
		}
	}
}

func play(next move, seats []seat, spares []bus.Peer) ([]seat, []bus.Peer) {
	i := slices.Index(seats, next.seat)
	switch next.action {
	case enlist:
		return append(seats, seat{node: next.node, eligible: true}), spares[1:]
	case promote, demote:
		seats[i].voter = next.action == promote
	case dismiss:
		if next.seat.healthy() {
			spares = append(spares, next.seat.node)
		}
		return slices.Delete(seats, i, i+1), spares
	case abdicate:
		for j := range seats {
			seats[j].leader = j == i
		}
	case rest:
	}
	return seats, spares
}

func TestANewLeaderKnowsAtOnceThatAVotersCopyIsGone(t *testing.T) {
	peer := bus.Peer{ID: "node", Name: "n2"}
	old := seat{server: raft.Server{Address: raftAddress("old", peer.ID)}, node: peer, voter: true}
	successor := seat{server: raft.Server{Address: raftAddress("new", peer.ID)}, node: peer}
	members := []gossip.Member{{Peer: peer, Meta: gossip.Meta{Voter: true, Replica: "new"}}}
	seats := []seat{
		{voter: true, eligible: true, leader: true}, {voter: true, eligible: true},
		old.withGossip(members, false), successor.withGossip(members, false),
	}
	if !seats[2].silent {
		t.Error("the old copy counts as one that takes entries")
	}
	if next := nextMove(seats, nil); next.action != promote || next.seat != seats[3] {
		t.Errorf("want the successor promoted, got %+v", next)
	}
	if old.withGossip(members, true).lost {
		t.Error("gossip was believed over a replica that answers")
	}
}
