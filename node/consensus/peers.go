package consensus

import (
	"errors"
	"fmt"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wake"
)

// networkRemedy is for machines that have several networks, and advertise one that not all of them share.
const networkRemedy = "set `network` in every node's config file to one that they all share, and restart skerry"

// watchPeers looks into the listed peers that answer, and are of no use to this node.
func (m *Member) watchPeers() {
	for {
		seeds := m.gossip.Seeds()
		for _, seed := range seeds {
			if errors.Is(seed.Err, bus.ErrOtherCluster) {
				m.meet(seed.Listed, seed.Via)
			}
		}
		misroute := ""
		if !m.client.Connected() {
			misroute = m.findMisroute(seeds)
		}
		m.mu.Lock()
		m.misroute = misroute
		m.mu.Unlock()
		if !wake.After(m.ctx, m.poll()) {
			return
		}
	}
}

// findMisroute describes a peer that answers where it is listed, and not at the address that it advertises.
func (m *Member) findMisroute(seeds []gossip.Seed) string {
	for _, seed := range seeds {
		advertised := seed.Peer
		if seed.Via == "" || seed.Via == advertised.Addr || advertised.ID == "" || advertised.ID == m.ID() {
			continue
		}
		listed := advertised
		listed.Addr = seed.Via
		reached, _ := m.probe(m.ctx, []bus.Peer{listed, advertised}, probeTimeout)
		if len(reached) == 1 && reached[0] == listed {
			return fmt.Sprintf("%s answers at %s, but advertises %s, which %s cannot reach; %s",
				advertised.Name, listed.Addr, advertised.Addr, m.config.Name, networkRemedy)
		}
	}
	return ""
}
