package gossip

// This file moves a running node to another address when its machine has lost the one that it advertises.

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"skerry/internal/wake"
)

// maxLostAddrs bounds the lost addresses that a node would go back to. The oldest is forgotten first.
const maxLostAddrs = 8

// watchLocalAddresses runs until gossip closes. A node that listens on a single address cannot move.
func (g *Gossip) watchLocalAddresses() {
	if !g.listensEverywhere() {
		return
	}
	for wake.After(g.ctx, 2*g.config.ProbeInterval) {
		if local, err := localAddresses(); err == nil {
			g.reconsiderAddress(local)
		}
	}
}

// reconsiderAddress moves the node if the machine's addresses call for it. With no usable address, the node waits.
func (g *Gossip) reconsiderAddress(local []netip.Addr) {
	g.listMu.Lock()
	defer g.listMu.Unlock()
	current := g.advertisedIP()
	if current.IsLoopback() || g.ctx.Err() != nil {
		return
	}

	// A link that was down for a moment must not leave the node on another network for good.
	isLocal := func(ip netip.Addr) bool { return slices.Contains(local, ip) }
	if i := slices.IndexFunc(g.lostAddrs, isLocal); i >= 0 {
		regained := g.lostAddrs[i]
		g.lostAddrs = g.lostAddrs[:i]
		if regained != current {
			g.addrGuessed = false
			g.move(current, regained)
		}
		return
	}
	if isLocal(current) {
		return
	}

	next, guessed, err := pickAddress(local, g.config.Network)
	if err != nil {
		return
	}
	// The routing table gives a better guess, but no more: the default route answers for a network that is gone.
	if routed := g.addressTowardPeers(); guessed && routed.IsValid() {
		next = routed
	}
	if next.IsLoopback() {
		return
	}
	if !g.addrGuessed {
		g.lostAddrs = append(g.lostAddrs, current)
		g.lostAddrs = g.lostAddrs[max(0, len(g.lostAddrs)-maxLostAddrs):]
	}
	g.addrGuessed = guessed
	g.move(current, next)
}

// addressTowardPeers asks the routing table from which address another node would be reached. It sends nothing.
func (g *Gossip) addressTowardPeers() netip.Addr {
	self := g.config.Bus.Self()
	for _, member := range g.Members() {
		if member.ID == self.ID {
			continue
		}
		socket, err := net.Dial("udp", member.Addr)
		if err != nil {
			continue
		}
		ip := socket.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
		_ = socket.Close()
		return ip
	}
	return netip.Addr{}
}

// move joins anew from another address, as a later instance of the same node. The caller holds g.listMu.
func (g *Gossip) move(from, to netip.Addr) {
	g.config.Log.Warn("this machine's address has changed", "from", from, "to", to)
	g.mu.Lock()
	g.self.Started++
	g.mu.Unlock()
	g.replaceList(to)
	// The new list knows nobody, and keepJoining tries only the nodes that seem to be down.
	g.markOthersDown()
	g.config.Bus.CloseStreamsAt(from)
	g.joinSoon()
}

func (g *Gossip) markOthersDown() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name := range g.members {
		member, known := g.lookupLocked(name)
		if known && name != g.self.Name && !member.Down() {
			member.DownSince = time.Now()
			g.members[name] = instances{member.key(): member}
		}
	}
}
