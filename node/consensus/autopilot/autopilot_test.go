package autopilot

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"skerry/bus"
	"skerry/gossip"
)

// From any mix of servers the changes must end, keep a majority that answers, and leave an odd number of voters.
func TestChangesSettleSafely(t *testing.T) {
	seeds := uint64(20000)
	if testing.Short() {
		seeds /= 10
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		servers := []Server{{Node: bus.Peer{ID: "leader"}, Voter: true, Leader: true, Eligible: random.IntN(6) > 0}}
		for i := range random.IntN(7) {
			s := Server{
				Node:         bus.Peer{ID: fmt.Sprint("server", i)},
				Voter:        random.IntN(4) > 0,
				Eligible:     random.IntN(6) > 0,
				Unresponsive: random.IntN(3) == 0,
			}
			s.Failed = s.Unresponsive && random.IntN(2) == 0
			servers = append(servers, s)
		}
		var standbys []bus.Peer
		for i := range random.IntN(4) {
			standbys = append(standbys, bus.Peer{ID: fmt.Sprint("standby", i)})
		}
		if !majorityResponds(servers) {
			continue
		}
		before := count(servers, func(s Server) bool { return s.Voter })
		// An operator has chosen to take such a voter away.
		withdrawn := slices.ContainsFunc(servers, func(s Server) bool { return s.Voter && !s.Eligible })
		for step := 0; ; step++ {
			next := NextChange(servers, standbys)
			if next.Action == None {
				break
			}
			servers, standbys = play(next, servers, standbys)
			if step > 30 || !majorityResponds(servers) {
				t.Fatalf("seed %d, step %d: %+v led to %+v", seed, step, next, servers)
			}
		}
		voters := count(servers, func(s Server) bool { return s.Voter })
		if withdrawn && slices.ContainsFunc(servers, func(s Server) bool { return s.Unresponsive && !s.Failed }) ||
			count(servers, Server.Healthy) == 0 {
			continue // Those that may not vote must stay until somebody can take over.
		}
		if voters%2 == 0 || voters > 5 || before >= 3 && voters < 3 && !withdrawn {
			t.Fatalf("seed %d: %d voters became %+v", seed, before, servers)
		}
		if len(standbys) > 0 && count(servers, func(s Server) bool { return s.Failed || !s.Eligible }) > 0 {
			t.Fatalf("seed %d: a standby was left beside %+v", seed, servers)
		}
	}
}

func play(next Change, servers []Server, standbys []bus.Peer) ([]Server, []bus.Peer) {
	i := slices.Index(servers, next.Server)
	switch next.Action {
	case AddNonvoter:
		return append(servers, Server{Node: next.Node, Eligible: true}), standbys[1:]
	case Promote, Demote:
		servers[i].Voter = next.Action == Promote
	case Remove:
		if next.Server.Healthy() {
			standbys = append(standbys, next.Server.Node)
		}
		return slices.Delete(servers, i, i+1), standbys
	case TransferLeadership:
		for j := range servers {
			servers[j].Leader = j == i
		}
	case None:
	}
	return servers, standbys
}

func TestANewLeaderKnowsAtOnceThatAVotersCopyIsGone(t *testing.T) {
	peer := bus.Peer{ID: "node", Name: "n2"}
	old := Server{ID: "old", Node: peer, Voter: true}
	successor := Server{ID: "new", Node: peer}
	members := []gossip.Member{{Peer: peer, Meta: gossip.Meta{MayVote: true, ReplicaID: "new"}}}
	servers := []Server{
		{Voter: true, Eligible: true, Leader: true}, {Voter: true, Eligible: true},
		old.WithGossip(members, false), successor.WithGossip(members, false),
	}
	if !servers[2].Unresponsive {
		t.Error("the old copy counts as one that takes entries")
	}
	if next := NextChange(servers, nil); next.Action != Promote || next.Server != servers[3] {
		t.Errorf("want the successor promoted, got %+v", next)
	}
	if old.WithGossip(members, true).Failed {
		t.Error("gossip was believed over a replica that answers")
	}
}

func TestLastResortsVoteOnlyWhereNoOtherNodeCan(t *testing.T) {
	desk := gossip.Member{Meta: gossip.Meta{LastResort: true}}
	barred := gossip.Member{}
	server := gossip.Member{Meta: gossip.Meta{MayVote: true}}
	if members := WithLastResorts([]gossip.Member{desk, barred}); !members[0].MayVote || members[1].MayVote {
		t.Errorf("without a server, the members are %+v", members)
	}
	if members := WithLastResorts([]gossip.Member{desk, server}); members[0].MayVote {
		t.Error("a last resort may vote beside a server")
	}
}
