package consensus

import (
	"slices"

	"github.com/hashicorp/raft"

	"skerry/bus"
)

// seat is a replica as the leader sees it.
type seat struct {
	server   raft.Server
	node     bus.Peer
	voter    bool
	leader   bool
	eligible bool   // Its node is willing to vote.
	silent   bool   // It takes no entries just now.
	lost     bool   // It has been silent past the grace, or its node has come back without it.
	stored   uint64 // The last index that it holds.
}

func (s seat) healthy() bool { return s.eligible && !s.silent }

type action int

const (
	rest     action = iota
	enlist          // Add node as a replica with no vote.
	promote         // Give seat a vote once it has caught up.
	demote          // Keep seat, without its vote.
	dismiss         // Remove seat.
	abdicate        // Let seat lead.
)

type move struct {
	action action
	seat   seat
	node   bus.Peer
}

// wantedVoters is 1, 3 or 5. Two would stop when either died. A cluster that
// has had three keeps three seats until an operator removes a node.
func wantedVoters(seats []seat, spares int) int {
	usable := spares + count(seats, func(s seat) bool { return s.eligible && !s.lost && (s.voter || !s.silent) })
	switch {
	case usable >= 5:
		return 5
	case usable >= 3, count(seats, func(s seat) bool { return s.voter && s.eligible }) >= 3:
		return 3
	}
	return 1
}

// nextMove decides one change toward the wanted voters. Spares are the live,
// willing nodes that hold no seat. A voter goes only after its successor votes.
func nextMove(seats []seat, spares []bus.Peer) move {
	want := wantedVoters(seats, len(spares))
	voters := count(seats, func(s seat) bool { return s.voter })
	sound := count(seats, func(s seat) bool { return s.voter && s.eligible && !s.lost })
	waiting := filter(seats, func(s seat) bool { return !s.voter && s.healthy() })

	// A lost replica with no vote is worth its place only while nobody else could have it.
	for _, s := range seats {
		if !s.voter && (!s.eligible || s.lost && len(spares)+len(waiting) > 0) {
			return move{action: dismiss, seat: s}
		}
	}
	if voters > want && sound >= min(want, sound+len(waiting)+len(spares)) && sound > 0 {
		if m := shed(seats, want, sound > want); m.action != rest {
			return m
		}
	}
	// All are enlisted before any is promoted, so that the time with two voters is short.
	missing := want - sound
	if want == 1 && missing <= 0 {
		missing = 1 // The second copy.
	}
	if len(waiting) < missing && len(spares) > 0 {
		return move{action: enlist, node: spares[0]}
	}
	if sound < want && len(waiting) > 0 {
		return move{action: promote, seat: furthest(waiting)}
	}
	if len(waiting) > max(missing, 0) {
		return move{action: dismiss, seat: waiting[len(waiting)-1]}
	}
	return move{}
}

// shed takes the vote from the voter that is least use. A sound one goes only if there is a surplus of them.
func shed(seats []seat, want int, surplus bool) move {
	for _, unwanted := range []func(seat) bool{
		func(s seat) bool { return !s.eligible },
		func(s seat) bool { return s.lost },
		func(s seat) bool { return surplus && s.silent },
		func(s seat) bool { return surplus && !s.leader },
	} {
		i := slices.IndexFunc(seats, func(s seat) bool { return s.voter && unwanted(s) })
		switch {
		case i < 0, !majorityAnswers(slices.Delete(slices.Clone(seats), i, i+1)):
		case seats[i].leader:
			if heir, ok := heirOf(seats); ok && heir.voter {
				return move{action: abdicate, seat: heir}
			}
			return move{}
		case want == 1 && seats[i].healthy():
			return move{action: demote, seat: seats[i]}
		default:
			return move{action: dismiss, seat: seats[i]}
		}
	}
	return move{}
}

func majorityAnswers(seats []seat) bool {
	return 2*count(seats, func(s seat) bool { return s.voter && !s.silent }) > count(seats, func(s seat) bool { return s.voter })
}

// heirOf is the replica that is best placed to lead next.
func heirOf(seats []seat) (seat, bool) {
	others := filter(seats, func(s seat) bool { return !s.leader && s.healthy() })
	if voters := filter(others, func(s seat) bool { return s.voter }); len(voters) > 0 {
		others = voters
	}
	if len(others) == 0 {
		return seat{}, false
	}
	return furthest(others), true
}

func furthest(seats []seat) seat {
	best := seats[0]
	for _, s := range seats {
		if s.stored > best.stored {
			best = s
		}
	}
	return best
}

func filter(seats []seat, keep func(seat) bool) []seat {
	return slices.DeleteFunc(slices.Clone(seats), func(s seat) bool { return !keep(s) })
}

func count(seats []seat, match func(seat) bool) int { return len(filter(seats, match)) }
