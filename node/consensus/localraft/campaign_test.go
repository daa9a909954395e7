package localraft

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestWhoMayCampaign(t *testing.T) {
	const turn = time.Hour
	servers := []raft.Server{{ID: "a"}, {ID: "b", Suffrage: raft.Nonvoter}, {ID: "c"}, {ID: "d"}}
	request := func(id string, lastIndex uint64) raft.RequestPreVoteRequest {
		return raft.RequestPreVoteRequest{RPCHeader: raft.RPCHeader{ID: []byte(id)}, LastLogIndex: lastIndex}
	}
	cases := []struct {
		name        string
		own, rival  raft.RequestPreVoteRequest
		turnsPassed time.Duration
		want        bool
	}{
		{name: "the first of the voters that are left", own: request("c", 5), want: true},
		{name: "the second, too early", own: request("d", 5)},
		{name: "the second, in its turn", own: request("d", 5), turnsPassed: 1, want: true},
		{name: "the second, beside the first", own: request("d", 5), rival: request("c", 5), turnsPassed: 1},
		{name: "the first, beside the second", own: request("c", 5), rival: request("d", 5), want: true},
		{name: "the first, with a shorter log", own: request("c", 5), rival: request("d", 6)},
	}
	for _, c := range cases {
		var tracker lossTracker
		for _, seen := range []any{raft.LeaderObservation{LeaderID: "a"}, raft.LeaderObservation{}, c.rival} {
			tracker.observe(&raft.Observation{Data: seen})
		}
		loss := tracker.latest()
		loss.at = loss.at.Add(-c.turnsPassed * turn)
		if got := loss.mayCampaign(&c.own, servers, turn); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
