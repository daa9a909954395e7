package gossip

// This file sets memberlist up: its timing, its callbacks and its log.

import (
	"bytes"
	"fmt"
	"log"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"skerry/internal/liblog"
	"skerry/internal/wire"
)

const (
	// probesPerPushPull is how many probe intervals lie between two swaps of the whole member list.
	probesPerPushPull = 15
	// maxSuspicionFactor bounds how much longer a member stays suspect when no other confirms the suspicion.
	maxSuspicionFactor = 3
	streamTimeout      = 3 * time.Second
)

// newList advertises an address, and starts a memberlist there that knows no other member yet.
func (g *Gossip) newList(ip netip.Addr) (*memberlist.Memberlist, error) {
	addr := netip.AddrPortFrom(ip, g.listenAddr.Port())
	g.mu.Lock()
	delete(g.members[g.self.Name], g.self.key())
	g.self.Addr = addr.String()
	key := g.self.key()
	g.mu.Unlock()
	g.config.Bus.Advertise(addr.String())

	config := memberlist.DefaultLANConfig()
	config.Name = key
	config.Transport = transport{gossip: g, advertised: addr}
	_, config.SecretKey = g.config.Bus.Packets()
	config.Delegate = delegate{g}
	config.Events = delegate{g}
	config.Logger = g.memberlistLog
	config.ProbeInterval = g.config.ProbeInterval
	config.ProbeTimeout = g.config.ProbeInterval / 2
	config.GossipInterval = g.config.ProbeInterval // This is slow on purpose: see spread.go.
	config.PushPullInterval = probesPerPushPull * g.config.ProbeInterval
	config.SuspicionMaxTimeoutMult = maxSuspicionFactor
	config.TCPTimeout = streamTimeout
	config.EnableCompression = false // It costs more than all the rest of an idle node.
	list, err := memberlist.Create(config)
	if err != nil {
		return nil, fmt.Errorf("starting gossip: %w", err)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.spreadList = list
	return list, nil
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

func (g *Gossip) currentList() *memberlist.Memberlist {
	g.listMu.Lock()
	defer g.listMu.Unlock()
	return g.list
}

// delegate is how memberlist calls back. A member's whole description travels as its memberlist metadata.
type delegate struct{ gossip *Gossip }

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }
func (d delegate) NotifyMsg(message []byte)         { d.gossip.config.OnMessage(bytes.Clone(message)) }
func (delegate) GetBroadcasts(int, int) [][]byte    { return nil }
func (delegate) LocalState(bool) []byte             { return nil }
func (delegate) MergeRemoteState([]byte, bool)      {}

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	var member Member
	if err := wire.Unmarshal(node.Meta, &member); err == nil {
		d.gossip.memberAlive(member)
	}
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	var member Member
	if err := wire.Unmarshal(node.Meta, &member); err == nil {
		d.gossip.memberDown(member)
	}
}

func (d delegate) NodeMeta(int) []byte {
	d.gossip.mu.Lock()
	defer d.gossip.mu.Unlock()
	return wire.Marshal(d.gossip.self)
}

// transientMessages are parts of the messages that memberlist also logs when a node stops or restarts cleanly.
var transientMessages = []string{
	// A node that restarts hears what the others knew of its last instance.
	"Refuting a",
	// A node that stops cuts its streams short, and others may probe it before they hear that it has left.
	"Failed fallback TCP ping",
	"Push/Pull with",
	"failed to receive",
	"Failed to read remote state",
	"Failed to push local state",
	"Failed to send error",
	"Failed to send ack",
	"Could not set the deadline",
	"no acks received",
}

// newMemberlistLog shows memberlist's messages at info too, since it says nothing there but that a member has failed.
func newMemberlistLog(log *slog.Logger) *log.Logger {
	options := liblog.Options{
		Library:  "memberlist",
		ShowInfo: true,
		Transient: func(message string, _ []any) bool {
			return slices.ContainsFunc(transientMessages, func(part string) bool {
				return strings.Contains(message, part)
			})
		},
	}
	return liblog.New(log, options).Standard()
}
