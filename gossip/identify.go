package gossip

// Before it joins a node, the local node asks who that is. The reply shows whether two machines have one name, so that
// the later one stops before it joins. The connection also shows both ends which of their own addresses works.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
)

const (
	// identifyProtocol has no request: the node that is dialed sends an identifyReply at once.
	identifyProtocol = "gossip.knock"
	identifyTimeout  = 2 * time.Second
	maxReplySize     = 64 << 10
)

// ErrNameTaken means that another running machine has had this node's name for longer.
var ErrNameTaken = errors.New("two machines have one name")

// identifyReply is what a node says of itself to one that is about to join it.
type identifyReply struct {
	Member Member        `json:"member"`
	Uptime time.Duration `json:"uptime"`
	// NameConflicts are the other addresses at which a live member has the caller's name.
	NameConflicts []string `json:"twins,omitempty"`
}

// identify asks who is at an address. It fails if that is a second machine with this node's name. If that machine
// has run for longer, the error is ErrNameTaken, and also goes to Failed.
func (g *Gossip) identify(addr string) (identifyReply, error) {
	ctx, cancel := context.WithTimeout(g.ctx, identifyTimeout)
	defer cancel()
	conn, err := g.config.Bus.Dial(ctx, bus.Peer{Addr: addr}, identifyProtocol)
	if err != nil {
		return identifyReply{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // This bounds the read, and also runs on return.
	var reply identifyReply
	if err := wire.Read(conn, maxReplySize, &reply); err != nil {
		return identifyReply{}, err
	}

	if g.isSelf(reply.Member) {
		return reply, nil
	}
	if reply.Member.Name == g.config.Bus.Self().Name {
		return identifyReply{}, g.settleNameConflict(addr, reply)
	}
	g.confirmAddress(conn)
	return reply, nil
}

// settleNameConflict decides which of two machines keeps their name. It compares uptimes, since clocks may be hours
// apart.
func (g *Gossip) settleNameConflict(addr string, other identifyReply) error {
	name := other.Member.Name
	if other.Uptime < time.Since(g.started) {
		return fmt.Errorf("a second machine named %s runs at %s", name, addr)
	}
	err := fmt.Errorf("%w: %s is already running at %s; give this machine another host name, or start it with --name",
		ErrNameTaken, name, addr)
	g.fail(err)
	return err
}

// isSelf reports whether a member is this very instance. The id alone would also match a machine with a cloned disk.
func (g *Gossip) isSelf(m Member) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return m.ID == g.self.ID && m.Started == g.self.Started
}

func (g *Gossip) serveIdentify(conn net.Conn, from bus.Peer) {
	defer conn.Close()
	if from.Name != g.config.Bus.Self().Name {
		g.confirmAddress(conn)
	}
	g.mu.Lock()
	reply := identifyReply{Member: g.self, Uptime: time.Since(g.started)}
	for _, instance := range g.members[from.Name] {
		if !instance.Down() && instance.Addr != from.Addr {
			reply.NameConflicts = append(reply.NameConflicts, instance.Addr)
		}
	}
	g.mu.Unlock()
	_ = wire.Write(conn, reply) // If this fails, the caller asks again.
}
