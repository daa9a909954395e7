package gossip

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// memberlist has one pace for any size. One that is quick enough for a small cluster swamps a large
// one as it starts, and keeps idle nodes awake. So it goes slowly, and news that matters is hurried.
const (
	// smallCluster is the size up to which all news is hurried. Past it, only a goodbye and news of a replica are.
	smallCluster = 16
	// fanOut is how often memberlist repeats a piece of news among fewer than ten nodes.
	fanOut = 4
)

// spread pings a few members whenever there is news, which rides on the pings.
func (g *Gossip) spread() {
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-g.news:
		}
		g.mu.Lock()
		list := g.latest
		self := g.self.Name
		g.mu.Unlock()
		members := slices.DeleteFunc(g.Members(), func(m Member) bool { return m.Quiet() || m.Name == self })
		var pings sync.WaitGroup
		for _, i := range rand.Perm(len(members))[:min(len(members), fanOut)] {
			addr, _ := netip.ParseAddrPort(members[i].Addr) // As newList wrote it.
			pings.Go(func() { _, _ = list.Ping(members[i].key(), net.UDPAddrFromAddrPort(addr)) })
		}
		pings.Wait()
	}
}
