package gossip

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"skerry/job/wake"
)

// followAddress moves the node to another address when its machine has lost the one that it advertises.
// A node that listens on a single address cannot move, and one with no new address yet waits for one.
func (g *Gossip) followAddress() {
	for g.bound.Addr().IsUnspecified() && wake.After(g.ctx, 2*g.config.Probe) {
		old := ipOf(g.config.Bus.Self().Addr)
		local, err := localAddresses()
		if err != nil || old.IsLoopback() || slices.Contains(local, old) {
			continue
		}
		ip, guessed, err := pickAddress(local, g.config.Network)
		if err != nil {
			continue
		}
		if routed := g.addressTowardPeers(); guessed && routed.IsValid() {
			ip, guessed = routed, false
		}
		if !ip.IsLoopback() {
			g.move(old, ip, guessed)
		}
	}
}

func ipOf(addr string) netip.Addr {
	parsed, _ := netip.ParseAddrPort(addr) // As newList wrote it.
	return parsed.Addr()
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

// move joins anew, as a later run of the same node.
func (g *Gossip) move(old, ip netip.Addr, guessed bool) {
	g.listMu.Lock()
	defer g.listMu.Unlock()
	if g.ctx.Err() != nil {
		return
	}
	g.config.Log.Warn("this machine's address has changed", "from", old, "to", ip)
	g.guessed = guessed
	g.mu.Lock()
	g.self.Started++
	g.mu.Unlock()
	g.replaceList(ip)

	// The new list knows nobody, and only members that seem quiet are knocked at.
	g.mu.Lock()
	for name := range g.members {
		member, known := g.lookup(name)
		if known && name != g.self.Name && !member.Quiet() {
			member.QuietSince = time.Now()
			g.members[name] = map[string]Member{member.key(): member}
		}
	}
	g.mu.Unlock()
	g.config.Bus.CloseAt(old)
	g.knockSoon()
}

// movedFrom is the address that a member has given up, if an earlier run of it had another.
func movedFrom(runs map[string]Member, member Member) netip.Addr {
	for _, run := range runs {
		if run.ID == member.ID && run.Started < member.Started && ipOf(run.Addr) != ipOf(member.Addr) {
			return ipOf(run.Addr)
		}
	}
	return netip.Addr{}
}
