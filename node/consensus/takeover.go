package consensus

import (
	"errors"
	"slices"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
)

// A leader gives way to a voter that reaches more nodes than it does, or as many if its own Machine is not ready.
// On a steady network each such step is an improvement, so they end. On an unsteady one, these bound their pace.
const (
	// takeoverRounds is how often in a row the same voter must be found better.
	takeoverRounds = 2
	// yieldPause is how long a node that has given way refuses to take over.
	yieldPause = time.Minute
	// surveyPause follows a survey of all nodes that found no better voter, since that takes many connections.
	surveyPause = 15 * time.Second
)

// watchUnheard looks into the live nodes that do not connect to this leader, until another voter should lead.
func (t *Term) watchUnheard() {
	m := t.r.member
	answering := map[string]time.Time{} // Since when each unheard node has been known to be up.
	var favourite seat
	rounds := 0
	var nextSurvey time.Time
	for wake.After(t.ctx, m.poll()) {
		var live, unheard []bus.Peer
		for _, member := range m.members() {
			if member.Quiet() && !t.reach.connected(member.ID) {
				continue
			}
			live = append(live, member.Peer)
			if member.ID != m.ID() && t.reach.silence(member.ID) > unheardAfter {
				unheard = append(unheard, member.Peer)
			}
		}
		reached, missed := m.probe(t.ctx, unheard, probeTimeout)
		answering = t.noteDetached(answering, reached)
		if time.Now().Before(nextSurvey) {
			continue
		}
		heir, found, surveyed := t.findHeir(live, missed)
		if !found || heir.server.ID != favourite.server.ID {
			rounds = 0
		}
		if !found {
			if surveyed {
				nextSurvey = time.Now().Add(surveyPause)
			}
			continue
		}
		favourite = heir
		rounds++
		if rounds == takeoverRounds {
			m.log.Warn("giving the lead to a voter that is better placed",
				"node", heir.node.Name, "unreached", len(missed), "ready", m.config.FSM.Ready())
			m.mu.Lock()
			m.yielded = time.Now()
			m.mu.Unlock()
			t.heirs <- heir
			return
		}
	}
}

// noteDetached reports those unheard nodes that have been answering for a while, and returns since when each has.
func (t *Term) noteDetached(before map[string]time.Time, reached []bus.Peer) map[string]time.Time {
	answering := map[string]time.Time{}
	var detached []bus.Peer
	for _, peer := range reached {
		since, known := before[peer.ID]
		if !known {
			since = time.Now()
		}
		answering[peer.ID] = since
		if time.Since(since) > detachedAfter-unheardAfter {
			detached = append(detached, peer)
		}
	}
	t.reach.report(&t.reach.detached, detached)
	return answering
}

// findHeir asks the other voters how many of the live nodes they reach, of which this one misses some.
// It first asks only about those, and says whether it had to survey them all.
func (t *Term) findHeir(live, missed []bus.Peer) (heir seat, found, surveyed bool) {
	m := t.r.member
	ready := m.config.FSM.Ready()
	if ready && len(missed) == 0 {
		return heir, false, false
	}
	needed := len(live) - len(missed)
	if ready {
		needed++
	}
	for _, s := range t.r.seats(m.members()) {
		if !s.voter || s.leader || !s.healthy() || slices.Contains(missed, s.node) {
			continue
		}
		if ready && t.askReach(s.node, missed) == 0 {
			continue
		}
		reached := t.askReach(s.node, live)
		surveyed = surveyed || reached > 0
		if reached >= needed {
			heir = s
			found = true
			needed = reached + 1
		}
	}
	return heir, found, surveyed
}

// askReach is zero also if the voter does not answer, or would not lead.
func (t *Term) askReach(voter bus.Peer, peers []bus.Peer) int {
	question := call{Ask: askReach}
	for _, peer := range peers {
		question.Nodes = append(question.Nodes, peer.ID)
	}
	a, err := t.r.member.call(t.ctx, voter, question)
	if err != nil {
		return 0
	}
	return a.Reached
}

func (m *Member) answerReach(ids []string) (int, error) {
	m.mu.Lock()
	yielded := m.yielded
	m.mu.Unlock()
	if time.Since(yielded) < yieldPause {
		return 0, errors.New("it has only just given up the lead")
	}
	if !m.config.FSM.Ready() {
		return 0, errBehind
	}
	var peers []bus.Peer
	for _, id := range ids {
		peers = append(peers, m.locate(id))
	}
	reached, _ := m.probe(m.ctx, peers, probeTimeout)
	return len(reached), nil
}
