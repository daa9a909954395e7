// Package gossip finds the other nodes and notices which have gone quiet.
//
// What it says is a hint: it may be late, and nodes may disagree. It keeps
// knocking at the listed peers, so nodes may start in any order and a healed
// network mends itself. A node is known by its name, and may come back with a
// new address or id, or change its address as it runs.
//
// Of two live machines with one name, the one that started later is told
// to stop through [Gossip.Failed].
package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"skerry/bus"
)

// firstRoundWait bounds how long Start waits to hear that its name is taken.
const firstRoundWait = 300 * time.Millisecond

// Config describes the local node and where to look for others.
type Config struct {
	Bus     *bus.Bus     // Must have a secret.
	Peers   []string     // HOST or HOST:PORT. They need not resolve yet.
	Port    int          // Of peers that name none.
	Network netip.Prefix // If valid, the address to advertise is taken from it.
	Meta    Meta

	Changed func()       // Called when the members or the seeds change. Must not block.
	Heard   func([]byte) // Receives what others Tell. Must not block.

	Probe time.Duration // Between failure checks; every other interval follows from it. Zero means 1 s.
	Log   *slog.Logger
}

// Gossip is this node's part in the membership protocol.
type Gossip struct {
	config   Config
	started  time.Time
	bound    netip.AddrPort
	packets  chan *memberlist.Packet
	streams  chan net.Conn
	knockDue chan struct{}
	news     chan struct{}
	failed   chan error
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	// listMu guards the next three. It is taken before memberlist's locks, and mu after them.
	listMu  sync.Mutex
	list    *memberlist.Memberlist
	guessed bool         // No peer has confirmed the advertised address.
	former  []netip.Addr // Addresses that worked until the machine lost them, oldest first.

	mu         sync.Mutex
	self       Member
	latest     *memberlist.Memberlist       // The list again, for spread, which must go on while Close holds listMu.
	members    map[string]map[string]Member // By name, then key.
	foremost   Member
	seeds      []Seed
	remembered []bus.Peer
	strangers  map[string]bus.Peer // By name; each is knocked at once.
}

// Start begins to gossip, and sets the address that the bus advertises.
func Start(config Config) (*Gossip, error) {
	config.Probe = cmp.Or(config.Probe, time.Second)
	self := config.Bus.Self()
	bound, err := netip.ParseAddrPort(self.Addr)
	if err != nil {
		return nil, fmt.Errorf("gossip needs a bus with a port: %w", err)
	}
	g := &Gossip{
		config:    config,
		started:   time.Now(),
		bound:     bound,
		packets:   make(chan *memberlist.Packet),
		streams:   make(chan net.Conn),
		knockDue:  make(chan struct{}, 1),
		news:      make(chan struct{}, 1),
		failed:    make(chan error, 1),
		members:   map[string]map[string]Member{},
		strangers: map[string]bus.Peer{},
	}
	g.self = Member{Peer: self, Meta: config.Meta, Started: g.started.UnixNano()}
	for _, peer := range config.Peers {
		g.seeds = append(g.seeds, Seed{Listed: peer, Err: errNotTried})
	}
	ip, guessed, err := g.chooseAddress()
	if err != nil {
		return nil, err
	}
	g.guessed = guessed
	g.list, err = g.newList(ip)
	if err != nil {
		return nil, err
	}
	g.ctx, g.stop = context.WithCancel(context.Background())
	config.Bus.Handle(streamProtocol, g.serveStream)
	config.Bus.Handle(knockProtocol, g.serveKnock)
	g.workers.Go(g.readPackets)
	g.workers.Go(g.spread)
	g.workers.Go(g.followAddress)
	firstRound := make(chan struct{})
	g.workers.Go(func() { g.keepKnocking(sync.OnceFunc(func() { close(firstRound) })) })
	select {
	case <-firstRound:
	case <-time.After(firstRoundWait):
	}
	select {
	case err := <-g.failed:
		g.Close()
		return nil, err
	default:
		return g, nil
	}
}

func (g *Gossip) newList(ip netip.Addr) (*memberlist.Memberlist, error) {
	addr := netip.AddrPortFrom(ip, g.bound.Port())
	g.mu.Lock()
	delete(g.members[g.self.Name], g.self.key())
	g.self.Addr = addr.String()
	key := g.self.key()
	g.mu.Unlock()
	g.config.Bus.Advertise(addr.String())

	c := memberlist.DefaultLANConfig()
	c.Name = key
	c.Transport = transport{g, addr}
	_, c.SecretKey = g.config.Bus.Packets()
	c.Delegate = delegate{g}
	c.Events = delegate{g}
	c.Logger = slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug)
	c.ProbeInterval = g.config.Probe
	c.ProbeTimeout = g.config.Probe / 2
	c.GossipInterval = g.config.Probe
	c.PushPullInterval = 15 * g.config.Probe
	c.SuspicionMaxTimeoutMult = 3
	c.TCPTimeout = 3 * time.Second
	c.EnableCompression = false // It costs more than all the rest of an idle node.
	list, err := memberlist.Create(c)
	if err != nil {
		return nil, fmt.Errorf("starting gossip: %w", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.latest = list
	return list, nil
}

func (g *Gossip) currentList() *memberlist.Memberlist {
	g.listMu.Lock()
	defer g.listMu.Unlock()
	return g.list
}

// Update changes what this node says of itself.
func (g *Gossip) Update(change func(*Meta)) {
	g.listMu.Lock()
	defer g.listMu.Unlock()
	g.mu.Lock()
	before := g.self.Meta
	change(&g.self.Meta)
	changed := g.self.Meta != before
	g.mu.Unlock()
	if changed && g.ctx.Err() == nil {
		_ = g.list.UpdateNode(time.Nanosecond) // It fails only by timing out, and spreads all the same.
	}
}

// Tell sends one small packet straight to every other live member. It may be lost.
func (g *Gossip) Tell(message []byte) {
	list := g.currentList()
	self := g.config.Bus.Self()
	for _, member := range g.Members() {
		if !member.Quiet() && member.ID != self.ID {
			addr, _ := netip.ParseAddrPort(member.Addr) // As newList wrote it.
			_ = list.SendBestEffort(&memberlist.Node{Name: member.key(), Addr: addr.Addr().AsSlice(), Port: addr.Port()}, message)
		}
	}
}

// Failed receives the reason if this node must leave the cluster.
func (g *Gossip) Failed() <-chan error { return g.failed }

// Close says goodbye as far as that is quick, and stops. It leaves the bus open.
func (g *Gossip) Close() {
	g.listMu.Lock()
	if g.ctx.Err() == nil {
		_ = g.list.Leave(g.config.Probe / 4) // Whoever misses it finds out by probing.
		g.stop()
		_ = g.list.Shutdown() // It has no failure of its own.
	}
	g.listMu.Unlock()
	socket, _ := g.config.Bus.Packets()
	_ = socket.SetReadDeadline(time.Now()) // Ends readPackets, as a closed socket does.
	g.workers.Wait()
}
