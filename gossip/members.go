package gossip

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
)

// Meta is what a node says of itself. With its name it must fit in 512 bytes.
type Meta struct {
	Version string `json:"v,omitempty"` // Of the release.
	Format  int    `json:"f,omitempty"` // The highest data format that it reads.
	Voter   bool   `json:"o,omitempty"` // It may hold a vote.
	Cluster string `json:"c,omitempty"` // Empty until it has joined or founded one.
	Epoch   uint64 `json:"e,omitempty"`
	Term    uint64 `json:"t,omitempty"` // Not zero while it believes that it leads.
	Replica string `json:"r,omitempty"` // The id of its copy of the state, if it has one.
	Full    bool   `json:"u,omitempty"` // The disk that has its copy is full.
	Damaged bool   `json:"d,omitempty"` // It has a copy that it cannot use, and so no Replica.
	// LastIndex is how far its log can be read. It is kept up only while some log is damaged and nobody leads.
	LastIndex uint64 `json:"l,omitempty"`
}

// Member is one run of a node's daemon.
type Member struct {
	bus.Peer
	Meta
	Started    int64     `json:"s"` // Nanoseconds by its own clock, and one more for each move.
	QuietSince time.Time `json:"-"` // Zero while it answers.
}

// Quiet reports whether the member has stopped answering, or has left.
func (m Member) Quiet() bool { return !m.QuietSince.IsZero() }

// key is the member's name within memberlist, which refuses a new address for a
// name that it knows. This way a node that moves or is wiped is just a new member.
func (m Member) key() string { return m.ID + "@" + m.Addr }

// Members lists every known node once, by name, this one and quiet ones included.
func (g *Gossip) Members() []Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := make([]Member, 0, len(g.members))
	for name := range g.members {
		if member, ok := g.lookup(name); ok {
			members = append(members, member)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// Lookup finds a node by name, also one that has gone quiet.
func (g *Gossip) Lookup(name string) (Member, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lookup(name)
}

// lookup prefers the latest run, since an earlier one takes seconds to be missed.
func (g *Gossip) lookup(name string) (latest Member, found bool) {
	if name == g.self.Name {
		return g.self, true
	}
	for _, run := range g.members[name] {
		if !g.foreign(run) && (!found || run.Started > latest.Started) {
			latest = run
			found = true
		}
	}
	return latest, found
}

func (g *Gossip) foreign(m Member) bool {
	return m.Cluster != "" && g.self.Cluster != "" && m.Cluster != g.self.Cluster
}

// LookupID is like Lookup, by id.
func (g *Gossip) LookupID(id string) (Member, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for name := range g.members {
		if member, ok := g.lookup(name); ok && member.ID == id {
			return member, true
		}
	}
	return Member{}, false
}

// LeaderHint is the member that has claimed the highest epoch and term, as it was then.
func (g *Gossip) LeaderHint() Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.foremost
}

// Forget drops a node from the list until it is heard from again.
func (g *Gossip) Forget(name string) {
	g.mu.Lock()
	if name != g.self.Name {
		delete(g.members, name)
	}
	g.mu.Unlock()
	g.config.Changed()
}

// record keeps, for each name, either its live runs or the last one to go quiet.
func (g *Gossip) record(node *memberlist.Node, alive bool) {
	var member Member
	if wire.Unmarshal(node.Meta, &member) != nil {
		return
	}
	g.mu.Lock()
	runs := g.members[member.Name]
	_, known := runs[member.key()]
	var left netip.Addr
	if alive && !known {
		left = movedFrom(runs, member)
	}
	switch {
	case alive:
		if runs == nil {
			runs = map[string]Member{}
			g.members[member.Name] = runs
		}
		for key, run := range runs {
			if run.Quiet() {
				delete(runs, key)
			}
		}
		runs[member.key()] = member
		ahead := cmp.Or(cmp.Compare(member.Epoch, g.foremost.Epoch), cmp.Compare(member.Term, g.foremost.Term)) > 0
		if !g.foreign(member) && (ahead || g.foreign(g.foremost)) {
			g.foremost = member
		}
	case known && len(runs) == 1:
		member.QuietSince = time.Now()
		runs[member.key()] = member
	default:
		delete(runs, member.key())
	}
	own := member.Name == g.self.Name
	size := len(g.members)
	g.mu.Unlock()
	if left.IsValid() {
		g.config.Bus.CloseAt(left)
	}
	g.config.Changed()
	if size <= smallCluster || own && (!alive || member.Replica != "") {
		wake.Nudge(g.news)
	}
	if alive && !known && (own || size <= 2*seedsPerRound) {
		g.knockSoon() // It may be a founder that has just started, or a second machine with this name.
	}
}

// delegate is how memberlist calls back.
type delegate struct{ g *Gossip }

func (d delegate) NotifyJoin(node *memberlist.Node)   { d.g.record(node, true) }
func (d delegate) NotifyUpdate(node *memberlist.Node) { d.g.record(node, true) }
func (d delegate) NotifyLeave(node *memberlist.Node)  { d.g.record(node, false) }
func (d delegate) NotifyMsg(message []byte)           { d.g.config.Heard(bytes.Clone(message)) }
func (delegate) GetBroadcasts(int, int) [][]byte      { return nil }
func (delegate) LocalState(bool) []byte               { return nil }
func (delegate) MergeRemoteState([]byte, bool)        {}

func (d delegate) NodeMeta(int) []byte {
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	return wire.Marshal(d.g.self)
}
