package gossip

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// chooseAddress picks the address to advertise at the start.
func (g *Gossip) chooseAddress() (ip netip.Addr, guessed bool, err error) {
	if !g.bound.Addr().IsUnspecified() {
		return g.bound.Addr().Unmap(), false, nil
	}
	local, err := localAddresses()
	if err != nil {
		return ip, false, err
	}
	return pickAddress(local, g.config.Network)
}

func localAddresses() ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("listing this machine's addresses: %w", err)
	}
	var local []netip.Addr
	for _, addr := range assigned {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			local = append(local, prefix.Addr())
		}
	}
	return local, nil
}

// pickAddress takes the address in the network if one is given. Otherwise it
// guesses, and the first connection with a peer corrects it. The host's own name
// is no guide: it often maps to 127.0.1.1.
func pickAddress(local []netip.Addr, network netip.Prefix) (ip netip.Addr, guessed bool, err error) {
	if network.IsValid() {
		if i := slices.IndexFunc(local, network.Contains); i >= 0 {
			return local[i], false, nil
		}
		return ip, false, fmt.Errorf("none of this machine's addresses %v is in the network %s; "+
			"bring that interface up, or correct the network in the config file", local, network)
	}
	if i := slices.IndexFunc(local, netip.Addr.IsGlobalUnicast); i >= 0 {
		return local[i], true, nil
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true, nil
}

// confirmAddress replaces a guess by this end of a connection with another
// node, which is an address that works. Every join is preceded by a knock that
// calls it at both ends, so no other node ever learns the guess.
func (g *Gossip) confirmAddress(conn net.Conn) {
	local, ok := conn.LocalAddr().(*net.TCPAddr)
	g.listMu.Lock()
	defer g.listMu.Unlock()
	if !ok || !g.guessed || g.ctx.Err() != nil {
		return
	}
	g.guessed = false
	ip := local.AddrPort().Addr().Unmap()
	if netip.AddrPortFrom(ip, g.bound.Port()).String() == g.config.Bus.Self().Addr {
		return
	}
	g.replaceList(ip)
}

// replaceList begins to gossip from another address. The caller holds g.listMu.
func (g *Gossip) replaceList(ip netip.Addr) {
	_ = g.list.Shutdown() // It has no failure of its own.
	list, err := g.newList(ip)
	if err != nil {
		g.fail(err)
		return
	}
	g.list = list
}

// splitPeer reads HOST or HOST:PORT.
func splitPeer(peer string, defaultPort int) (host, port string) {
	if host, port, err := net.SplitHostPort(peer); err == nil {
		return host, port
	}
	return strings.Trim(peer, "[]"), strconv.Itoa(defaultPort)
}

// names reports whether a listed peer is written as this node's name or address.
func (g *Gossip) names(peer, name, addr string) bool {
	host, port := splitPeer(peer, g.config.Port)
	short, _, _ := strings.Cut(host, ".")
	return net.JoinHostPort(host, port) == addr ||
		(host == name || short == name) && strings.HasSuffix(addr, ":"+port)
}

// resolve lists the addresses at which a peer may be.
func (g *Gossip) resolve(ctx context.Context, peer string) ([]string, error) {
	host, port := splitPeer(peer, g.config.Port)
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var all, chosen []string
	for _, ip := range ips {
		addr := net.JoinHostPort(ip.Unmap().String(), port)
		all = append(all, addr)
		if g.config.Network.Contains(ip.Unmap()) {
			chosen = append(chosen, addr)
		}
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	return all, nil
}
