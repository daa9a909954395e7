package gossip

// This file chooses the address that the node advertises when it starts. readdress.go handles later changes.

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// firstAddress returns the address to advertise at the start, and whether that is only a guess.
func (g *Gossip) firstAddress() (ip netip.Addr, guessed bool, err error) {
	if !g.listensEverywhere() {
		return g.listenAddr.Addr().Unmap(), false, nil
	}
	local, err := localAddresses()
	if err != nil {
		return netip.Addr{}, false, err
	}
	return pickAddress(local, g.config.Network)
}

func (g *Gossip) listensEverywhere() bool { return g.listenAddr.Addr().IsUnspecified() }

func (g *Gossip) advertisedIP() netip.Addr {
	addr, _ := netip.ParseAddrPort(g.config.Bus.Self().Addr) // newList wrote it, so it is valid.
	return addr.Addr()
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

// pickAddress takes the local address that is in the network, if a network is given. Otherwise it guesses, and the
// first connection with a peer corrects the guess. The host's own name is no guide: it often maps to 127.0.1.1.
func pickAddress(local []netip.Addr, network netip.Prefix) (ip netip.Addr, guessed bool, err error) {
	if network.IsValid() {
		if i := slices.IndexFunc(local, network.Contains); i >= 0 {
			return local[i], false, nil
		}
		return netip.Addr{}, false, fmt.Errorf("none of this machine's addresses %v is in the network %s; "+
			"bring that interface up, or correct the network in the config file", local, network)
	}
	if i := slices.IndexFunc(local, netip.Addr.IsGlobalUnicast); i >= 0 {
		return local[i], true, nil
	}
	return netip.MustParseAddr("127.0.0.1"), true, nil
}

// confirmAddress replaces a guess by this end of a connection with another node, which is an address that works.
// Both ends call it during the identity check that precedes every join, so no member list ever holds the guess.
func (g *Gossip) confirmAddress(conn net.Conn) {
	local, isTCP := conn.LocalAddr().(*net.TCPAddr)
	g.listMu.Lock()
	defer g.listMu.Unlock()
	if !isTCP || !g.addrGuessed || g.ctx.Err() != nil {
		return
	}
	g.addrGuessed = false
	if ip := local.AddrPort().Addr().Unmap(); ip != g.advertisedIP() {
		g.replaceList(ip)
	}
}
