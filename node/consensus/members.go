package consensus

// This file looks other nodes up. It hides that a cluster of one has no gossip.

import (
	"context"
	"slices"
	"time"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wire"
	"skerry/node/consensus/autopilot"
)

// lookupTimeout bounds Lookup's request to the leader.
const lookupTimeout = time.Second

// members lists every known node, this one included.
func (m *Member) members() []gossip.Member {
	if m.gossip != nil {
		return autopilot.WithLastResorts(m.gossip.Members())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return []gossip.Member{{Peer: m.bus.Self(), Meta: m.soloMeta}}
}

// updateMeta changes what this node says of itself.
func (m *Member) updateMeta(change func(*gossip.Meta)) {
	if m.gossip != nil {
		m.gossip.UpdateMeta(change)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.soloMeta)
}

func (m *Member) forgetMember(name string) {
	if m.gossip != nil {
		m.gossip.Forget(name)
	}
}

// peerByID returns the latest known name and address of a node. For an unknown node the name is the id, and there is
// no address.
func (m *Member) peerByID(id string) bus.Peer {
	if self := m.bus.Self(); self.ID == id {
		return self
	}
	if m.gossip != nil {
		if member, ok := m.gossip.LookupID(id); ok {
			return member.Peer
		}
	}
	info := m.currentInfo()
	peers := append(peersOf(info.Replicas), info.Leader)
	if i := slices.IndexFunc(peers, func(p bus.Peer) bool { return p.ID == id }); i >= 0 {
		return peers[i]
	}
	return bus.Peer{ID: id, Name: id}
}

// Lookup finds a node by name, also one that is down. Unless gossip knows it to be live, a node that does not lead asks
// the leader, for up to a second.
func (m *Member) Lookup(name string) (bus.Peer, bool) {
	if m.gossip == nil {
		return m.bus.Self(), name == m.config.Name
	}
	member, known := m.gossip.Lookup(name)
	live := known && !member.Down()
	if !live && m.currentTerm() == nil {
		if peer, ok := m.lookupAtLeader(name); ok {
			return peer, true
		}
	}
	return member.Peer, known
}

func (m *Member) lookupAtLeader(name string) (bus.Peer, bool) {
	ctx, cancel := context.WithTimeout(m.ctx, lookupTimeout)
	defer cancel()
	data, err := m.client.Request(ctx, lookupSubject, []byte(name))
	if err != nil {
		return bus.Peer{}, false
	}
	var peer bus.Peer
	err = wire.Unmarshal(data, &peer)
	return peer, err == nil && peer.ID != ""
}

// serveLookup is the leader's side of lookupAtLeader. It replies with an empty peer for a name that it does not know.
func (m *Member) serveLookup(name []byte, respond func([]byte)) {
	var member gossip.Member
	if m.gossip != nil {
		member, _ = m.gossip.Lookup(string(name))
	}
	respond(wire.Marshal(member.Peer))
}

// OtherReplicas lists the other nodes that hold the state, voters first.
func (m *Member) OtherReplicas() []bus.Peer {
	var peers []bus.Peer
	for _, replica := range m.currentInfo().Replicas {
		if replica.ID != m.ID() {
			peers = append(peers, m.peerByID(replica.ID))
		}
	}
	return peers
}
