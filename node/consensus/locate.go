package consensus

import (
	"context"
	"slices"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
)

// locate gives the latest known name and address of the node with this id.
func (m *Member) locate(id string) bus.Peer {
	if self := m.bus.Self(); self.ID == id {
		return self
	}
	if m.gossip != nil {
		if member, ok := m.gossip.LookupID(id); ok {
			return member.Peer
		}
	}
	known := m.currentView()
	peers := append(peersOf(known.Replicas), known.Leader)
	if i := slices.IndexFunc(peers, func(p bus.Peer) bool { return p.ID == id }); i >= 0 {
		return peers[i]
	}
	return bus.Peer{ID: id, Name: id}
}

// Lookup finds a node by name, also one that has gone quiet. If gossip has not
// brought word of it, a node that does not lead asks the leader, for up to a second.
func (m *Member) Lookup(name string) (bus.Peer, bool) {
	if m.gossip == nil {
		return m.bus.Self(), name == m.config.Name
	}
	member, known := m.gossip.Lookup(name)
	if known && !member.Quiet() || m.currentTerm() != nil {
		return member.Peer, known
	}
	ctx, cancel := context.WithTimeout(m.ctx, time.Second)
	defer cancel()
	var peer bus.Peer
	if data, err := m.client.Request(ctx, lookupSubject, []byte(name)); err == nil && wire.Unmarshal(data, &peer) == nil && peer.ID != "" {
		return peer, true
	}
	return member.Peer, known
}

// OtherReplicas lists the other nodes that hold the state, voters first.
func (m *Member) OtherReplicas() []bus.Peer {
	var peers []bus.Peer
	for _, replica := range m.currentView().Replicas {
		if replica.ID != m.ID() {
			peers = append(peers, m.locate(replica.ID))
		}
	}
	return peers
}
