package consensus

// This file looks into the seeds that answer and are still of no use to this node, so that Status can say why.

import (
	"errors"
	"fmt"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wake"
)

// networkRemedy is the advice for machines that have several networks, and advertise one that not all of them share.
const networkRemedy = "set `network` in every node's config file to one that they all share, and restart skerry"

// watchSeeds runs until the member stops.
func (m *Member) watchSeeds() {
	for {
		seeds := m.gossip.Seeds()
		for _, seed := range seeds {
			if errors.Is(seed.Err, bus.ErrOtherCluster) {
				m.swapSummaries(seed)
			}
		}
		wrongAddress := ""
		if !m.client.Connected() {
			wrongAddress = m.findWrongAddress(seeds)
		}
		m.mu.Lock()
		m.wrongAddress = wrongAddress
		m.mu.Unlock()
		if !wake.After(m.ctx, m.intervals.poll) {
			return
		}
	}
}

// findWrongAddress describes a seed that answers where it is listed, and not at the address that it advertises.
// It returns "" if there is none.
func (m *Member) findWrongAddress(seeds []gossip.Seed) string {
	for _, seed := range seeds {
		advertised := seed.Peer
		isOtherNode := advertised.ID != "" && advertised.ID != m.ID()
		hasTwoAddresses := seed.Via != "" && seed.Via != advertised.Addr
		if !isOtherNode || !hasTwoAddresses {
			continue
		}
		listed := advertised
		listed.Addr = seed.Via
		answered, _ := m.pingAll(m.ctx, []bus.Peer{listed, advertised}, quickPingTimeout)
		if len(answered) == 1 && answered[0] == listed {
			return fmt.Sprintf("%s answers at %s, but advertises %s, which %s cannot reach; %s",
				advertised.Name, listed.Addr, advertised.Addr, m.config.Name, networkRemedy)
		}
	}
	return ""
}
