package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
)

const (
	knockProtocol = "gossip.knock"
	knockTimeout  = 2 * time.Second

	// Each round tries the first listed peers, and as many of the rest. A file
	// that lists every node must not make every pair meet.
	seedsPerRound = 3
)

var errNotTried = errors.New("it has not answered yet")

// Seed is a listed peer, and the outcome of the last knock at it.
type Seed struct {
	Listed string
	Peer   bus.Peer // Who answered, which may be this node.
	Via    string   // The address at which it last answered, which need not be the one that it advertises.
	Err    error
}

// Seeds reports on the listed peers, in their order.
func (g *Gossip) Seeds() []Seed {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.seeds)
}

// Remember names more nodes to knock at whenever they are missing, in place of the last such list.
func (g *Gossip) Remember(peers []bus.Peer) {
	g.mu.Lock()
	g.remembered = peers
	g.mu.Unlock()
	g.knockSoon()
}

// Meet knocks once at a node that is known to be up, unless gossip knows that too.
func (g *Gossip) Meet(peer bus.Peer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.present(peer) {
		g.strangers[peer.Name] = peer
		g.knockSoon()
	}
}

func (g *Gossip) present(peer bus.Peer) bool {
	member, ok := g.lookup(peer.Name)
	return ok && !member.Quiet() && member.ID == peer.ID
}

func (g *Gossip) knockSoon() { wake.Nudge(g.knockDue) }

// keepKnocking runs for as long as the node does, because memberlist never redials a dead member.
// It knocks at one peer after another, since the first to answer usually tells
// of the rest, but moves on while a slow one keeps it waiting.
func (g *Gossip) keepKnocking(roundDone func()) {
	const shortestPause = 20 * time.Millisecond
	var busy sync.Map
	for pause := shortestPause; g.ctx.Err() == nil; pause = min(2*pause, 2*g.config.Probe) {
		for _, peer := range g.missing() {
			if g.met(peer) {
				continue
			}
			if _, running := busy.LoadOrStore(peer, true); running {
				continue
			}
			done := make(chan struct{})
			g.workers.Go(func() {
				defer close(done)
				defer busy.Delete(peer)
				g.noteSeed(g.join(peer))
			})
			select {
			case <-done:
			case <-time.After(g.config.Probe):
			}
		}
		roundDone()
		select {
		case <-g.ctx.Done():
		case <-time.After(pause):
		case <-g.knockDue:
			time.Sleep(shortestPause) // Merges a burst of arrivals.
		}
	}
}

// met reports whether a peer is a live member under another name than this node's.
func (g *Gossip) met(peer string) bool {
	host, port := splitPeer(peer, g.config.Port)
	short, _, _ := strings.Cut(host, ".")
	addr := net.JoinHostPort(host, port)
	g.mu.Lock()
	member, ok := g.lookup(short)
	ok = ok && g.names(peer, member.Name, member.Addr)
	if !ok {
		for name := range g.members {
			member, ok = g.lookup(name)
			if ok && member.Addr == addr {
				break
			}
			ok = false
		}
	}
	ok = ok && !member.Quiet() && member.Name != g.self.Name
	g.mu.Unlock()
	if ok {
		g.noteSeed(Seed{Listed: peer, Peer: member.Peer})
	}
	return ok
}

// missing lists where to knock now.
func (g *Gossip) missing() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var first, rest []string
	for i, seed := range g.seeds {
		switch {
		case seed.Err == nil && g.present(seed.Peer):
		case i < seedsPerRound:
			first = append(first, seed.Listed)
		default:
			rest = append(rest, seed.Listed)
		}
	}
	for _, peers := range [][]string{first, rest} {
		rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	}
	peers := append(first, rest[:min(len(rest), seedsPerRound)]...)
	for _, peer := range g.remembered {
		if member, ok := g.lookup(peer.Name); (!ok || member.Quiet()) && peer.Addr != "" {
			peers = append(peers, peer.Addr)
		}
	}
	for _, peer := range g.strangers {
		if !g.present(peer) && len(peers) < 2*seedsPerRound { // Gossip brings the rest.
			peers = append(peers, peer.Addr)
		}
	}
	clear(g.strangers)
	for _, twin := range g.members[g.self.Name] {
		if twin.Addr != g.self.Addr && !twin.Quiet() {
			peers = append(peers, twin.Addr)
		}
	}
	return peers
}

func (g *Gossip) noteSeed(latest Seed) {
	g.mu.Lock()
	changed := false
	for i, seed := range g.seeds {
		if seed.Listed == latest.Listed {
			changed = changed || seed.Peer != latest.Peer || (seed.Err == nil) != (latest.Err == nil)
			if latest.Refused() && !seed.Refused() {
				g.config.Log.Warn("a listed peer cannot be joined", "peer", seed.Listed, "error", latest.Err)
			}
			latest.Via = cmp.Or(latest.Via, seed.Via)
			g.seeds[i] = latest
		}
	}
	g.mu.Unlock()
	if changed {
		g.config.Changed()
	}
}

// Refused reports whether the peer is up and will not talk to this node.
func (s Seed) Refused() bool { return refused(s.Err) }

func refused(err error) bool {
	return errors.Is(err, bus.ErrWrongSecret) || errors.Is(err, bus.ErrOtherCluster)
}

// join swaps member lists with the peer, once sure that this node's name is free.
func (g *Gossip) join(peer string) Seed {
	ctx, cancel := context.WithTimeout(g.ctx, 5*knockTimeout) // Name servers can be slow.
	defer cancel()
	seed := Seed{Listed: peer}
	addrs, err := g.resolve(ctx, peer)
	for _, addr := range addrs {
		var reply knockReply
		reply, err = g.knock(addr)
		if refused(err) {
			seed.Via = addr
			break
		}
		if err == nil {
			seed.Peer = reply.Member.Peer
			seed.Via = addr
			seed.Err = g.swapLists(addr, reply)
			return seed
		}
	}
	// A node that listens on one address may not be reachable by its own name.
	self := g.config.Bus.Self()
	if g.names(peer, self.Name, self.Addr) && !refused(err) && !errors.Is(err, ErrNameTaken) {
		seed.Peer = self
	} else {
		seed.Err = err
	}
	return seed
}

func (g *Gossip) swapLists(addr string, reply knockReply) error {
	if g.isSelf(reply.Member) {
		return nil
	}
	for _, twin := range reply.Twins {
		if _, err := g.knock(twin); errors.Is(err, ErrNameTaken) {
			return err
		}
	}
	_, err := g.currentList().Join([]string{addr})
	return err
}

// ErrNameTaken means that another running machine has had this node's name for longer.
var ErrNameTaken = errors.New("two machines have one name")

type knockReply struct {
	Member Member        `json:"member"`
	Uptime time.Duration `json:"uptime"`
	Twins  []string      `json:"twins,omitempty"` // Addresses of live members with the caller's name.
}

func (g *Gossip) isSelf(m Member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return m.ID == g.self.ID && m.Started == g.self.Started
}

func (g *Gossip) knock(addr string) (reply knockReply, err error) {
	ctx, cancel := context.WithTimeout(g.ctx, knockTimeout)
	defer cancel()
	conn, err := g.config.Bus.Dial(ctx, bus.Peer{Addr: addr}, knockProtocol)
	if err != nil {
		return reply, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := wire.Read(conn, 64<<10, &reply); err != nil || g.isSelf(reply.Member) {
		return reply, err
	}
	self := g.config.Bus.Self()
	if reply.Member.Name != self.Name {
		g.confirmAddress(conn)
		return reply, nil
	}
	// Uptimes decide who yields, since clocks may be hours apart.
	if reply.Uptime < time.Since(g.started) {
		return reply, fmt.Errorf("a second machine named %s runs at %s", self.Name, addr)
	}
	err = fmt.Errorf("%w: %s is already running at %s; give this machine another host name, or start it with --name",
		ErrNameTaken, self.Name, addr)
	g.fail(err)
	return reply, err
}

func (g *Gossip) fail(err error) {
	select {
	case g.failed <- err:
	default:
	}
}

func (g *Gossip) serveKnock(conn net.Conn, from bus.Peer) {
	defer func() { _ = conn.Close() }()
	if from.Name != g.config.Bus.Self().Name {
		g.confirmAddress(conn)
	}
	g.mu.Lock()
	reply := knockReply{Member: g.self, Uptime: time.Since(g.started)}
	for _, run := range g.members[from.Name] {
		if !run.Quiet() && run.Addr != from.Addr {
			reply.Twins = append(reply.Twins, run.Addr)
		}
	}
	g.mu.Unlock()
	_ = wire.Write(conn, reply) // The caller knocks again.
}
