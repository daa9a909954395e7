package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/internal/wake"

	"skerry/bus"
)

const maxFounders = 3

// Found makes the directory the first of a new cluster, which other nodes then
// join. A directory that has run as a cluster of one keeps its state, and may be in use.
func Found(dir string) error {
	peek := &dataDir{path: dir}
	self, err := readIdentity(peek.identityPath())
	if err == nil && peek.hasReplica() && self.Cluster != "" && len(self.Replicas) < 2 {
		return nil
	}
	d, err := openDataDir(dir)
	if err != nil {
		return err
	}
	defer d.close()
	if d.identity().Cluster != "" {
		return fmt.Errorf("%s already belongs to a cluster; copy that cluster's config file, or move the directory away to found a new one", dir)
	}
	return d.found(newID(), nil)
}

// found runs until the node has a cluster. The first founder makes one once
// every founder has pledged to it. Fewer would not do: if a majority sufficed,
// one wiped disk and a node that had been cut off could found a second cluster.
func (m *Member) found() {
	for {
		changed := m.changes.next()
		if m.dir.identity().Cluster != "" {
			return
		}
		waiting := m.tryFounding()
		m.mu.Lock()
		m.founding = waiting
		m.mu.Unlock()
		if !wake.On(m.ctx, changed, m.poll()/7) {
			return
		}
	}
}

// tryFounding says what is being waited for, if anything.
func (m *Member) tryFounding() string {
	seeds := m.gossip.Seeds()
	if len(seeds) == 0 {
		return "this node has no peers to join; list them in the config file"
	}
	if len(seeds) == 1 {
		// One node cannot tell its first start from a wiped disk.
		return fmt.Sprintf("waiting to join a cluster through %s; one listed peer never founds by itself, "+
			"so run `skerry init` there if the cluster is new", seeds[0].Listed)
	}
	seeds = seeds[:min(len(seeds), maxFounders)]
	var founders []bus.Peer
	var absent []string
	for _, seed := range seeds {
		member, known := m.gossip.Lookup(seed.Peer.Name)
		switch {
		case seed.Err != nil:
			absent = append(absent, fmt.Sprintf("%s (%v)", seed.Listed, seed.Err))
		case !known || member.Quiet():
			absent = append(absent, seed.Listed+" (it has gone quiet)")
		case slices.Contains(founders, member.Peer):
			return fmt.Sprintf("the first %d peers must be different machines, but %s is listed twice", len(seeds), member.Name)
		default:
			founders = append(founders, member.Peer)
		}
	}
	if len(absent) > 0 {
		return "the cluster is founded once all its founders are up together; waiting for " + strings.Join(absent, " and ")
	}
	if founders[0].ID != m.ID() {
		return fmt.Sprintf("waiting for %s to found the cluster; if this lasts, see `skerry status` there", founders[0].Name)
	}
	if err := m.foundWith(founders); err != nil {
		return "cannot found the cluster: " + err.Error()
	}
	return ""
}

func (m *Member) foundWith(founders []bus.Peer) error {
	cluster := cmp.Or(m.dir.identity().Pledge, newID())
	var names []string
	for _, founder := range founders { // This node is first, so it stores the id before another hears of it.
		if _, err := m.call(m.ctx, founder, call{Ask: askPledge, Cluster: cluster}); err != nil {
			return fmt.Errorf("%s has not agreed: %w", founder.Name, err)
		}
		names = append(names, founder.Name)
	}
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	if m.dir.identity().Cluster != "" || m.currentView().Cluster != "" {
		return nil
	}
	if err := m.dir.found(cluster, names); err != nil {
		return err
	}
	m.log.Info("founded the cluster", "cluster", m.config.Cluster, "id", cluster, "founders", names)
	m.announce() // Wakes watch, which opens the replica.
	return nil
}

// pledge is given once, and is never withdrawn. The caller holds m.lifecycle.
func (m *Member) pledge(cluster string) error {
	self := m.dir.identity()
	if self.Cluster != "" || m.currentView().Cluster != "" {
		return errors.New("it is already in a cluster")
	}
	if self.Pledge != "" && self.Pledge != cluster {
		return fmt.Errorf("it agreed to an earlier founding; if that cluster never ran, stop that node, remove %s and start it again", m.dir.path)
	}
	return m.dir.update(func(self *identity) { self.Pledge = cluster })
}
