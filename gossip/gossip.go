package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"skerry/bus"
)

const (
	defaultProbeInterval = time.Second
	// firstRoundTimeout bounds how long Start waits to hear that its name is taken.
	firstRoundTimeout = 300 * time.Millisecond
)

// Config describes the local node, and where to look for others.
type Config struct {
	Bus     *bus.Bus     // It must have a secret.
	Seeds   []string     // Each is HOST or HOST:PORT. They need not resolve yet.
	Port    int          // This is the port of the seeds that name none.
	Network netip.Prefix // If it is valid, the address to advertise is taken from it.
	Meta    Meta

	// OnChange is called when the members or the seeds change. It must not block.
	OnChange func()
	// OnMessage receives what others pass to Send. It must not block.
	OnMessage func([]byte)

	// ProbeInterval is the time between failure checks, from which every other interval follows. Zero means 1 s.
	ProbeInterval time.Duration
	Log           *slog.Logger
}

// Gossip is this node's part in the membership protocol. It is safe for concurrent use.
type Gossip struct {
	config        Config
	started       time.Time
	listenAddr    netip.AddrPort // Its IP is unspecified if the bus listens on every address.
	memberlistLog *log.Logger

	packets   chan *memberlist.Packet // These two channels feed memberlist, through transport.
	streams   chan net.Conn
	joinDue   chan struct{} // It wakes keepJoining.
	spreadDue chan struct{} // It wakes spreadUpdates.
	failed    chan error

	ctx     context.Context // Close ends it, and then waits for the workers.
	cancel  context.CancelFunc
	workers sync.WaitGroup

	// listMu guards the next three fields. It is taken before memberlist's locks.
	listMu sync.Mutex
	// list is replaced whenever the advertised address changes.
	list *memberlist.Memberlist
	// addrGuessed means that no peer has confirmed the advertised address.
	addrGuessed bool
	// lostAddrs worked until the machine lost them. The oldest comes first.
	lostAddrs []netip.Addr

	// mu guards the rest. It is taken after memberlist's locks.
	mu   sync.Mutex
	self Member
	// spreadList is the same as list. It is for spreadUpdates, which must go on while Close holds listMu.
	spreadList *memberlist.Memberlist
	members    map[string]instances // The key is the node's name.
	leaderHint Member
	seeds      []Seed
	// extraSeeds are joined whenever they are missing. See SetExtraSeeds.
	extraSeeds []bus.Peer
	// joinOnce holds the nodes to join in the next round, by name. See JoinOnce.
	joinOnce map[string]bus.Peer
}

// Start begins to gossip, and sets the address that the bus advertises.
func Start(config Config) (*Gossip, error) {
	g, err := newGossip(config)
	if err != nil {
		return nil, err
	}
	ip, guessed, err := g.firstAddress()
	if err != nil {
		return nil, err
	}
	g.addrGuessed = guessed
	g.list, err = g.newList(ip)
	if err != nil {
		return nil, err
	}

	config.Bus.Handle(streamProtocol, g.serveStream)
	config.Bus.Handle(identifyProtocol, g.serveIdentify)
	g.workers.Go(g.readPackets)
	g.workers.Go(g.spreadUpdates)
	g.workers.Go(g.watchLocalAddresses)
	firstRound := make(chan struct{})
	endFirstRound := sync.OnceFunc(func() { close(firstRound) })
	g.workers.Go(func() { g.keepJoining(endFirstRound) })

	select {
	case <-firstRound:
	case <-time.After(firstRoundTimeout):
	}
	select {
	case err := <-g.failed:
		g.Close()
		return nil, err
	default:
		return g, nil
	}
}

func newGossip(config Config) (*Gossip, error) {
	config.ProbeInterval = cmp.Or(config.ProbeInterval, defaultProbeInterval)
	self := config.Bus.Self()
	listenAddr, err := netip.ParseAddrPort(self.Addr)
	if err != nil {
		return nil, fmt.Errorf("gossip needs a bus with a port: %w", err)
	}
	started := time.Now()
	g := &Gossip{
		config:        config,
		started:       started,
		listenAddr:    listenAddr,
		memberlistLog: newMemberlistLog(config.Log),
		packets:       make(chan *memberlist.Packet),
		streams:       make(chan net.Conn),
		joinDue:       make(chan struct{}, 1),
		spreadDue:     make(chan struct{}, 1),
		failed:        make(chan error, 1),
		self:          Member{Peer: self, Meta: config.Meta, Started: started.UnixNano()},
		members:       map[string]instances{},
		joinOnce:      map[string]bus.Peer{},
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	for _, listed := range config.Seeds {
		g.seeds = append(g.seeds, Seed{Listed: listed, Err: errNotTried})
	}
	return g, nil
}

// UpdateMeta changes what this node says of itself.
func (g *Gossip) UpdateMeta(change func(*Meta)) {
	g.listMu.Lock()
	defer g.listMu.Unlock()
	g.mu.Lock()
	before := g.self.Meta
	change(&g.self.Meta)
	changed := g.self.Meta != before
	g.mu.Unlock()
	if changed && g.ctx.Err() == nil {
		// The call would wait until the update is sent. It fails only by timing out, and the update spreads anyway.
		_ = g.list.UpdateNode(time.Nanosecond)
	}
}

// Send sends one small packet straight to each of the members. It may be lost.
func (g *Gossip) Send(message []byte, to []Member) {
	list := g.currentList()
	for _, member := range to {
		addr := member.addrPort()
		node := &memberlist.Node{Name: member.key(), Addr: addr.Addr().AsSlice(), Port: addr.Port()}
		_ = list.SendBestEffort(node, message)
	}
}

// Failed receives the reason if this node must leave the cluster.
func (g *Gossip) Failed() <-chan error { return g.failed }

// fail keeps only the first reason.
func (g *Gossip) fail(err error) {
	select {
	case g.failed <- err:
	default:
	}
}

// Close tells the others that this node leaves, as far as that is quick, and stops. It leaves the bus open.
func (g *Gossip) Close() {
	g.listMu.Lock()
	if g.ctx.Err() == nil {
		_ = g.list.Leave(g.config.ProbeInterval / 4) // Whoever misses it finds out by probing.
		g.cancel()
		_ = g.list.Shutdown() // It has no failure of its own.
	}
	g.listMu.Unlock()
	socket, _ := g.config.Bus.Packets()
	_ = socket.SetReadDeadline(time.Now()) // This ends readPackets.
	g.workers.Wait()
}
