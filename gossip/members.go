package gossip

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"skerry/bus"
)

// Meta is what a node says of itself. With its name it must fit in memberlist's 512 bytes, hence the short tags.
type Meta struct {
	// Version is the node's release, and Format is the highest format that it reads.
	Version string `json:"v,omitempty"`
	Format  int    `json:"f,omitempty"`
	// MayVote means that the node's config lets it be a voter.
	MayVote bool `json:"o,omitempty"`
	// LastResort means that it may be one all the same, in a cluster in which no node may.
	LastResort bool `json:"w,omitempty"`
	// Cluster is the id of its cluster. It is empty until the node has joined or founded one.
	Cluster string `json:"c,omitempty"`
	// Epoch rises with each recovery of that cluster.
	Epoch uint64 `json:"e,omitempty"`
	// Term is not zero while the node believes that it leads.
	Term uint64 `json:"t,omitempty"`
	// ReplicaID is the id of its copy of the state, if it has one that it can use.
	ReplicaID string `json:"r,omitempty"`
	// DiskFull means that the disk with its copy is full.
	DiskFull bool `json:"u,omitempty"`
	// Damaged means that it has a copy which it cannot use.
	Damaged bool `json:"d,omitempty"`
	// LastIndex is how far its log can be read. It is kept up only while some log is damaged and nobody leads.
	LastIndex uint64 `json:"l,omitempty"`
}

// Member is one instance of a node: its daemon from one start to the next stop, at one address.
type Member struct {
	bus.Peer
	Meta
	// Started orders the instances of a node. It is in nanoseconds by the node's own clock, plus one for each change
	// of address.
	Started int64 `json:"s"`
	// DownSince is when this node learned that the member had failed or left. It is zero for a live member.
	DownSince time.Time `json:"-"`
}

// Down reports whether the member has failed or left.
func (m Member) Down() bool { return !m.DownSince.IsZero() }

// key is the member's name within memberlist, which refuses a new address for a name that it knows.
// With this key, a node that moves or is wiped is just a new member.
func (m Member) key() string { return m.ID + "@" + m.Addr }

func (m Member) addrPort() netip.AddrPort {
	addr, _ := netip.ParseAddrPort(m.Addr) // newList wrote it, so it is valid.
	return addr
}

// instances holds the members that have one name, by key. They are either all live, or just the last to go down.
type instances map[string]Member

// Members lists every known node once, sorted by name. That includes this one, and those that are down.
func (g *Gossip) Members() []Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := make([]Member, 0, len(g.members))
	for name := range g.members {
		if member, ok := g.lookupLocked(name); ok {
			members = append(members, member)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// Lookup finds a node by name, also one that is down.
func (g *Gossip) Lookup(name string) (Member, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lookupLocked(name)
}

// lookupLocked prefers the instance that started last, since it takes seconds to notice that an earlier one is gone.
func (g *Gossip) lookupLocked(name string) (latest Member, found bool) {
	if name == g.self.Name {
		return g.self, true
	}
	for _, instance := range g.members[name] {
		if g.inOtherCluster(instance) {
			continue
		}
		if !found || instance.Started > latest.Started {
			latest = instance
			found = true
		}
	}
	return latest, found
}

// LookupID is Lookup by the node's id.
func (g *Gossip) LookupID(id string) (Member, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.findLocked(func(m Member) bool { return m.ID == id })
}

// findLocked returns any node that matches.
func (g *Gossip) findLocked(match func(Member) bool) (Member, bool) {
	for name := range g.members {
		if member, ok := g.lookupLocked(name); ok && match(member) {
			return member, true
		}
	}
	return Member{}, false
}

// inOtherCluster is false if either node has no cluster yet. The caller holds g.mu.
func (g *Gossip) inOtherCluster(m Member) bool {
	return m.Cluster != "" && g.self.Cluster != "" && m.Cluster != g.self.Cluster
}

// LeaderHint returns the member that has claimed the highest epoch and term, as it was then.
func (g *Gossip) LeaderHint() Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.leaderHint
}

// Forget drops a node from the list until it is heard from again.
func (g *Gossip) Forget(name string) {
	g.mu.Lock()
	if name != g.self.Name {
		delete(g.members, name)
	}
	g.mu.Unlock()
	g.config.OnChange()
}

// memberAlive takes memberlist's word that a member has joined or changed its Meta.
func (g *Gossip) memberAlive(member Member) {
	g.mu.Lock()
	sameName := g.members[member.Name]
	if sameName == nil {
		sameName = instances{}
		g.members[member.Name] = sameName
	}
	_, known := sameName[member.key()]
	var abandonedIP netip.Addr
	if !known {
		abandonedIP = sameName.previousIP(member)
	}
	maps.DeleteFunc(sameName, func(_ string, instance Member) bool { return instance.Down() })
	sameName[member.key()] = member
	g.updateLeaderHint(member)
	hasOwnName := member.Name == g.self.Name
	clusterSize := len(g.members)
	g.mu.Unlock()

	if abandonedIP.IsValid() {
		g.config.Bus.CloseStreamsAt(abandonedIP)
	}
	g.config.OnChange()
	if clusterSize <= smallCluster || (hasOwnName && member.ReplicaID != "") {
		g.spreadSoon()
	}
	// A newcomer may be a second machine with this node's name, or in a small cluster a seed that has just started.
	if !known && (hasOwnName || clusterSize <= maxSeedsPerRound) {
		g.joinSoon()
	}
}

// memberDown takes memberlist's word that a member has failed or left.
func (g *Gossip) memberDown(member Member) {
	g.mu.Lock()
	sameName := g.members[member.Name]
	_, known := sameName[member.key()]
	if known && len(sameName) == 1 {
		member.DownSince = time.Now()
		sameName[member.key()] = member
	} else {
		delete(sameName, member.key())
	}
	hasOwnName := member.Name == g.self.Name
	clusterSize := len(g.members)
	g.mu.Unlock()

	g.config.OnChange()
	if clusterSize <= smallCluster || hasOwnName {
		g.spreadSoon()
	}
}

// updateLeaderHint keeps the member if its claim is the highest so far. The caller holds g.mu.
func (g *Gossip) updateLeaderHint(member Member) {
	if g.inOtherCluster(member) {
		return
	}
	hint := g.leaderHint
	higher := member.Epoch > hint.Epoch || (member.Epoch == hint.Epoch && member.Term > hint.Term)
	if higher || g.inOtherCluster(hint) {
		g.leaderHint = member
	}
}

// previousIP returns the address that a member has given up, if an earlier instance of it had another.
func (sameName instances) previousIP(member Member) netip.Addr {
	for _, instance := range sameName {
		earlier := instance.ID == member.ID && instance.Started < member.Started
		if ip := instance.addrPort().Addr(); earlier && ip != member.addrPort().Addr() {
			return ip
		}
	}
	return netip.Addr{}
}
