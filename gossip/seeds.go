package gossip

// This file decides whom to join, and when. join.go does the joining.

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
)

const (
	// Each round tries the first seeds of the list, and a few of the others at random. A config file that lists every
	// node must not make every pair of nodes connect.
	firstSeeds       = 3
	randomSeeds      = 3
	maxSeedsPerRound = firstSeeds + randomSeeds

	// minJoinPause is the first pause between rounds. It doubles, up to two probe intervals.
	minJoinPause = 20 * time.Millisecond
)

var errNotTried = errors.New("it has not answered yet")

// Seed is a peer that the config file lists, and the outcome of the last attempt to join it.
type Seed struct {
	Listed string   // This is the text in the config file.
	Peer   bus.Peer // This node answered there. It may be the local one.
	Via    string   // The seed last answered at this address, which need not be the one that it advertises.
	Err    error    // It is nil if the seed was joined.
}

// Refused reports whether the seed is up, and will not talk to this node.
func (s Seed) Refused() bool { return isRefusal(s.Err) }

func isRefusal(err error) bool {
	return errors.Is(err, bus.ErrWrongSecret) || errors.Is(err, bus.ErrOtherCluster)
}

// Seeds reports on the seeds, in the order of the config file.
func (g *Gossip) Seeds() []Seed {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.seeds)
}

// SetExtraSeeds names more nodes to join whenever they are missing, in place of the last such list.
func (g *Gossip) SetExtraSeeds(peers []bus.Peer) {
	g.mu.Lock()
	g.extraSeeds = peers
	g.mu.Unlock()
	g.joinSoon()
}

// JoinOnce makes one attempt to join a node that is known to be up, unless gossip knows that too.
func (g *Gossip) JoinOnce(peer bus.Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isLive(peer) {
		g.joinOnce[peer.Name] = peer
		g.joinSoon()
	}
}

// isLive reports whether that very node is a live member. The caller holds g.mu.
func (g *Gossip) isLive(peer bus.Peer) bool {
	member, ok := g.lookupLocked(peer.Name)
	return ok && !member.Down() && member.ID == peer.ID
}

func (g *Gossip) joinSoon() { wake.Nudge(g.joinDue) }

// keepJoining runs until gossip closes, because memberlist never redials a member that it has lost.
// It calls roundDone after each round.
func (g *Gossip) keepJoining(roundDone func()) {
	var underWay sync.Map
	pause := minJoinPause
	for g.ctx.Err() == nil {
		g.joinRound(&underWay)
		roundDone()
		select {
		case <-g.ctx.Done():
		case <-time.After(pause):
		case <-g.joinDue:
			time.Sleep(minJoinPause) // A burst of arrivals then causes only one round.
		}
		pause = min(2*pause, 2*g.config.ProbeInterval)
	}
}

// joinRound joins one target after another, since the first to answer usually tells of the rest. A slow attempt is left
// to go on in the background, and its target is a key of underWay until it ends.
func (g *Gossip) joinRound(underWay *sync.Map) {
	for _, target := range g.joinTargets() {
		if member, ok := g.otherLiveMemberAt(target); ok {
			g.updateSeed(Seed{Listed: target, Peer: member.Peer})
			continue
		}
		if _, busy := underWay.LoadOrStore(target, true); busy {
			continue
		}
		done := make(chan struct{})
		g.workers.Go(func() {
			defer close(done)
			defer underWay.Delete(target)
			g.updateSeed(g.join(target))
		})
		select {
		case <-done:
		case <-time.After(g.config.ProbeInterval):
		}
	}
}

// joinTargets lists where to join in this round, each as HOST or HOST:PORT.
func (g *Gossip) joinTargets() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	targets := g.missingSeeds()
	for _, peer := range g.extraSeeds {
		member, known := g.lookupLocked(peer.Name)
		missing := !known || member.Down()
		if missing && peer.Addr != "" {
			targets = append(targets, peer.Addr)
		}
	}
	for _, peer := range g.joinOnce {
		if !g.isLive(peer) && len(targets) < maxSeedsPerRound { // Gossip brings the rest.
			targets = append(targets, peer.Addr)
		}
	}
	clear(g.joinOnce)
	// A live member with this node's name is an earlier instance, or a second machine. The identity check tells which.
	for _, instance := range g.members[g.self.Name] {
		if instance.Addr != g.self.Addr && !instance.Down() {
			targets = append(targets, instance.Addr)
		}
	}
	return targets
}

// missingSeeds picks the seeds for this round, from those that are not live members. The caller holds g.mu.
func (g *Gossip) missingSeeds() []string {
	var first, others []string
	for i, seed := range g.seeds {
		if seed.Err == nil && g.isLive(seed.Peer) {
			continue
		}
		if i < firstSeeds {
			first = append(first, seed.Listed)
		} else {
			others = append(others, seed.Listed)
		}
	}
	shuffle(first)
	shuffle(others)
	return append(first, others[:min(len(others), randomSeeds)]...)
}

// otherLiveMemberAt finds the live member, other than this node, whose name or address a target is written as.
// Such a target needs no join.
func (g *Gossip) otherLiveMemberAt(target string) (Member, bool) {
	at := g.parseTarget(target)
	g.mu.Lock()
	defer g.mu.Unlock()
	member, found := g.lookupLocked(at.shortName())
	if !found || !at.refersTo(member.Peer) {
		addr := at.String()
		member, found = g.findLocked(func(m Member) bool { return m.Addr == addr })
	}
	return member, found && !member.Down() && member.Name != g.self.Name
}

// updateSeed stores the outcome of a join. It does nothing for a target that is no seed.
func (g *Gossip) updateSeed(latest Seed) {
	g.mu.Lock()
	changed := false
	for i, previous := range g.seeds {
		if previous.Listed != latest.Listed {
			continue
		}
		outcomeChanged := (previous.Err == nil) != (latest.Err == nil)
		if outcomeChanged || previous.Peer != latest.Peer {
			changed = true
		}
		if latest.Refused() && !previous.Refused() {
			g.config.Log.Warn("a listed peer cannot be joined", "peer", latest.Listed, "error", latest.Err)
		}
		latest.Via = cmp.Or(latest.Via, previous.Via)
		g.seeds[i] = latest
	}
	g.mu.Unlock()
	if changed {
		g.config.OnChange()
	}
}
