package gossip

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"skerry/bus"
)

// resolveTimeout is long because name servers can be slow.
const resolveTimeout = 10 * time.Second

// join swaps member lists with the node at a target, which is HOST or HOST:PORT, and returns the outcome.
func (g *Gossip) join(target string) Seed {
	at := g.parseTarget(target)
	seed := Seed{Listed: target}
	addrs, err := g.resolve(at)
	for _, addr := range addrs {
		var reply identifyReply
		reply, err = g.identify(addr)
		if err == nil {
			seed.Peer = reply.Member.Peer
			seed.Via = addr
			seed.Err = g.swapLists(addr, reply)
			return seed
		}
		if isRefusal(err) {
			seed.Via = addr
			break
		}
	}

	// A node that listens on one address may not be reachable by its own name. That seed counts as joined.
	self := g.config.Bus.Self()
	answeredByAnother := isRefusal(err) || errors.Is(err, ErrNameTaken)
	if at.refersTo(self) && !answeredByAnother {
		seed.Peer = self
	} else {
		seed.Err = err
	}
	return seed
}

// swapLists joins the node that has replied at addr, once it is sure that this node's name is free.
func (g *Gossip) swapLists(addr string, reply identifyReply) error {
	if g.isSelf(reply.Member) {
		return nil
	}
	for _, conflict := range reply.NameConflicts {
		// With any other error, that member was an earlier instance of this node, or is the one that must stop.
		if _, err := g.identify(conflict); errors.Is(err, ErrNameTaken) {
			return err
		}
	}
	_, err := g.currentList().Join([]string{addr})
	return err
}

// hostPort is a target, with the port filled in.
type hostPort struct{ host, port string }

func (g *Gossip) parseTarget(target string) hostPort {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return hostPort{host: strings.Trim(target, "[]"), port: strconv.Itoa(g.config.Port)}
	}
	return hostPort{host: host, port: port}
}

func (h hostPort) String() string { return net.JoinHostPort(h.host, h.port) }

// shortName returns the host without its domain.
func (h hostPort) shortName() string {
	short, _, _ := strings.Cut(h.host, ".")
	return short
}

// refersTo reports whether h is written as the node's address, or as its name with its port. It resolves nothing.
func (h hostPort) refersTo(node bus.Peer) bool {
	sameName := h.host == node.Name || h.shortName() == node.Name
	samePort := strings.HasSuffix(node.Addr, ":"+h.port)
	return h.String() == node.Addr || (sameName && samePort)
}

// resolve lists the addresses at which a target may be. If some are in the configured network, it lists only those.
func (g *Gossip) resolve(at hostPort) ([]string, error) {
	ctx, cancel := context.WithTimeout(g.ctx, resolveTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", at.host)
	if err != nil {
		return nil, err
	}
	var all, inNetwork []string
	for _, ip := range ips {
		addr := net.JoinHostPort(ip.Unmap().String(), at.port)
		all = append(all, addr)
		if g.config.Network.Contains(ip.Unmap()) {
			inNetwork = append(inNetwork, addr)
		}
	}
	if len(inNetwork) > 0 {
		return inNetwork, nil
	}
	return all, nil
}
