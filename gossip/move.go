package gossip

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"skerry/internal/wake"
)

// maxFormer bounds the lost addresses that a node would go back to. The oldest is forgotten first.
const maxFormer = 8

// followAddress moves the node to another address when its machine has lost the one that it advertises.
// A node that listens on a single address cannot move, and one with no new address yet waits for one.
func (g *Gossip) followAddress() {
	for g.bound.Addr().IsUnspecified() && wake.After(g.ctx, 2*g.config.Probe) {
		if local, err := localAddresses(); err == nil {
			g.chooseAmong(local)
		}
	}
}

// chooseAmong moves the node if the machine's addresses call for it.
func (g *Gossip) chooseAmong(local []netip.Addr) {
	g.listMu.Lock()
	defer g.listMu.Unlock()
	old := ipOf(g.config.Bus.Self().Addr)
	if old.IsLoopback() || g.ctx.Err() != nil {
		return
	}
	// A link that was down for a moment must not leave the node on another network for good.
	if i := slices.IndexFunc(g.former, func(ip netip.Addr) bool { return slices.Contains(local, ip) }); i >= 0 {
		ip := g.former[i]
		g.former = g.former[:i]
		if ip != old {
			g.move(old, ip, false)
		}
		return
	}
	if slices.Contains(local, old) {
		return
	}
	ip, guessed, err := pickAddress(local, g.config.Network)
	if err != nil {
		return
	}
	// This is a guess too, since the default route answers for a network that is gone.
	if routed := g.addressTowardPeers(); guessed && routed.IsValid() {
		ip = routed
	}
	if ip.IsLoopback() {
		return
	}
	if !g.guessed {
		g.former = append(g.former, old)
		g.former = g.former[max(0, len(g.former)-maxFormer):]
	}
	g.move(old, ip, guessed)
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

// move joins anew, as a later run of the same node. The caller holds g.listMu.
func (g *Gossip) move(old, ip netip.Addr, guessed bool) {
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
