package consensus

// Raft elects any voter that has a majority, even one that half the cluster cannot reach. So the leader looks into the
// nodes that it does not hear from. It gives way to a voter that reaches more nodes than it does, or as many if its own
// FSM is not ready. On a steady network each such step is an improvement, so the steps end.

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/node/consensus/autopilot"
)

// These bound the pace of the steps on an unsteady network.
const (
	// roundsToGiveWay is how often in a row the same voter must be found better.
	roundsToGiveWay = 2
	// gaveWayPause is how long a node that has given way refuses to take over.
	gaveWayPause = time.Minute
	// surveyPause follows a survey that found no better voter, since a survey connects to every node.
	surveyPause = 15 * time.Second
)

// watchSilentNodes pings the live nodes that send the hub nothing. It reports those that answer as unconnected, and for
// those that do not, it looks for a better leader. It runs until it has found one, or the term ends.
func (t *Term) watchSilentNodes() {
	m := t.member
	var answeringSince map[string]time.Time
	var search leaderSearch
	for wake.After(t.ctx, m.intervals.poll) {
		live, silent := t.liveNodes()
		answered, missed := m.pingAll(t.ctx, silent, quickPingTimeout)
		answeringSince = t.reportUnconnected(answered, answeringSince)

		better, decided := search.round(t, live, missed)
		if !decided {
			continue
		}
		m.log.Warn("giving the lead to a voter that is better placed",
			"node", better.Node.Name, "unreached", len(missed), "ready", m.config.FSM.Ready())
		m.mu.Lock()
		m.gaveWayAt = time.Now()
		m.mu.Unlock()
		t.betterLeader <- better
		return
	}
}

// liveNodes lists the nodes that are up according to gossip or the hub, and those of them that send the hub nothing.
func (t *Term) liveNodes() (live, silent []bus.Peer) {
	for _, member := range t.member.members() {
		if member.Down() && !t.connectivity.connected(member.ID) {
			continue
		}
		live = append(live, member.Peer)
		if member.ID != t.member.ID() && t.connectivity.silence(member.ID) > maxConnectedSilence {
			silent = append(silent, member.Peer)
		}
	}
	return live, silent
}

// reportUnconnected reports the silent nodes that have been answering pings for a while. It takes and returns a map of
// since when each has, by id.
func (t *Term) reportUnconnected(answered []bus.Peer, previous map[string]time.Time) map[string]time.Time {
	answeringSince := map[string]time.Time{}
	var unconnected []bus.Peer
	for _, peer := range answered {
		since, known := previous[peer.ID]
		if !known {
			since = time.Now()
		}
		answeringSince[peer.ID] = since
		// The node had been silent for maxConnectedSilence before it was first pinged.
		if time.Since(since) > unconnectedAfter-maxConnectedSilence {
			unconnected = append(unconnected, peer)
		}
	}
	t.connectivity.setUnconnected(unconnected)
	return answeringSince
}

// leaderSearch is what the search for a better leader remembers from round to round.
type leaderSearch struct {
	best         raft.ServerID // This voter was the best in the last rounds.
	roundsAsBest int
	pausedUntil  time.Time
}

// round searches once, and returns a voter when it has been the best for long enough.
func (s *leaderSearch) round(t *Term, live, missed []bus.Peer) (better autopilot.Server, decided bool) {
	if time.Now().Before(s.pausedUntil) {
		return autopilot.Server{}, false
	}
	better, found, surveyed := t.findBetterLeader(live, missed)
	if !found {
		s.roundsAsBest = 0
		if surveyed {
			s.pausedUntil = time.Now().Add(surveyPause)
		}
		return autopilot.Server{}, false
	}
	if better.ID != s.best {
		s.best = better.ID
		s.roundsAsBest = 0
	}
	s.roundsAsBest++
	return better, s.roundsAsBest == roundsToGiveWay
}

// findBetterLeader returns the voter that reaches most of the live nodes, if that is better than this leader, which
// cannot reach the missed ones. It also reports whether any voter made a survey, by pinging all the live nodes.
func (t *Term) findBetterLeader(live, missed []bus.Peer) (better autopilot.Server, found, surveyed bool) {
	m := t.member
	ready := m.config.FSM.Ready()
	if ready && len(missed) == 0 {
		return autopilot.Server{}, false, false
	}
	needed := len(live) - len(missed)
	if ready {
		needed++ // A tie is not enough.
	}
	for _, server := range t.replica.servers(m.members()) {
		if !server.Voter || server.Leader || !server.Healthy() || slices.Contains(missed, server.Node) {
			continue
		}
		// A voter that reaches none of the missed nodes cannot be better, and that is cheap to find out.
		if ready && t.askReachable(server.Node, missed) == 0 {
			continue
		}
		reachable := t.askReachable(server.Node, live)
		if reachable > 0 {
			surveyed = true
		}
		if reachable >= needed {
			better = server
			found = true
			needed = reachable + 1
		}
	}
	return better, found, surveyed
}

// askReachable returns how many of the peers a voter reaches. That is zero if it does not reply, or would not lead.
func (t *Term) askReachable(voter bus.Peer, peers []bus.Peer) int {
	req := request{Method: methodCountReachable}
	for _, peer := range peers {
		req.NodeIDs = append(req.NodeIDs, peer.ID)
	}
	rep, err := t.member.call(t.ctx, voter, req)
	if err != nil {
		return 0
	}
	return rep.Reachable
}

// countReachable is the voter's side of askReachable.
func (m *Member) countReachable(nodeIDs []string) (int, error) {
	m.mu.Lock()
	gaveWayAt := m.gaveWayAt
	m.mu.Unlock()
	if time.Since(gaveWayAt) < gaveWayPause {
		return 0, errors.New("it has only just given up the lead")
	}
	if !m.config.FSM.Ready() {
		return 0, errNotCaughtUp
	}
	var peers []bus.Peer
	for _, id := range nodeIDs {
		peers = append(peers, m.peerByID(id))
	}
	answered, _ := m.pingAll(m.ctx, peers, quickPingTimeout)
	return len(answered), nil
}
