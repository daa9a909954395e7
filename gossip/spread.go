package gossip

// memberlist gossips at one pace, whatever the cluster's size. A pace that is quick enough for a small cluster swamps a
// large one as it starts, and keeps idle nodes awake. So memberlist is set to go slowly, and the updates that matter
// are sent at once, on extra pings.

import (
	"math/rand/v2"
	"net"
	"slices"
	"sync"

	"skerry/internal/wake"
)

const (
	// smallCluster is the number of nodes up to which every update is sent at once. In a larger cluster, a node does
	// that only for its own updates, and only if it is a replica or is leaving.
	smallCluster = 16
	// fanOut is how many members get an extra ping. It is how often memberlist repeats an update among fewer than ten.
	fanOut = 4
)

func (g *Gossip) spreadSoon() { wake.Nudge(g.spreadDue) }

// spreadUpdates answers each spreadSoon until gossip closes.
func (g *Gossip) spreadUpdates() {
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-g.spreadDue:
			g.pingSomeMembers()
		}
	}
}

// pingSomeMembers pings a few live members at random. memberlist adds its pending updates to every packet.
func (g *Gossip) pingSomeMembers() {
	g.mu.Lock()
	list := g.spreadList
	ownName := g.self.Name
	g.mu.Unlock()
	others := slices.DeleteFunc(g.Members(), func(m Member) bool { return m.Down() || m.Name == ownName })
	shuffle(others)
	var pings sync.WaitGroup
	for _, member := range others[:min(len(others), fanOut)] {
		pings.Go(func() { _, _ = list.Ping(member.key(), net.UDPAddrFromAddrPort(member.addrPort())) })
	}
	pings.Wait()
}

func shuffle[T any](items []T) {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
