package consensus

// The first founder makes a cluster once every founder has pledged itself to that cluster's id. A majority would not
// do: one wiped disk and a node that had been cut off could then found a second cluster.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wake"
	"skerry/node/consensus/datadir"
)

// maxFounders is how many of the first peers in the config file are founders.
const maxFounders = 3

// Found makes the directory the first of a new cluster, which other nodes then join. A directory that has run as a
// cluster of one keeps its state, and may be in use.
func Found(dir string) error {
	if datadir.HoldsOnlyReplica(dir) {
		return nil
	}
	d, err := datadir.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	if d.Identity().Cluster != "" {
		return fmt.Errorf("%s already belongs to a cluster; copy that cluster's config file, "+
			"or move the directory away to found a new one", dir)
	}
	return d.Found(datadir.NewID(), nil)
}

// foundCluster runs until the node has a cluster, whether it founds that or joins it. It keeps Status informed.
func (m *Member) foundCluster() {
	for {
		changed := m.changes.Next()
		if m.dir.Identity().Cluster != "" {
			return
		}
		waitingFor := m.tryFounding()
		m.mu.Lock()
		m.foundingWait = waitingFor
		m.mu.Unlock()
		if !wake.On(m.ctx, changed, m.intervals.founding) {
			return
		}
	}
}

// tryFounding founds the cluster if that is this node's task and it can. Otherwise it says what is being waited for.
func (m *Member) tryFounding() (waitingFor string) {
	founders, waitingFor := m.liveFounders()
	if waitingFor != "" {
		return waitingFor
	}
	if first := founders[0]; first.ID != m.ID() {
		return fmt.Sprintf("waiting for %s to found the cluster; if this lasts, see `skerry status` there", first.Name)
	}
	if err := m.foundWith(founders); err != nil {
		return "cannot found the cluster: " + err.Error()
	}
	return ""
}

// liveFounders returns the founders in their order, once all of them are up. Until then it says why it cannot.
func (m *Member) liveFounders() (founders []bus.Peer, waitingFor string) {
	seeds := m.gossip.Seeds()
	if len(seeds) == 0 {
		return nil, "this node has no peers to join; list them in the config file"
	}
	if len(seeds) == 1 {
		// One node cannot tell its first start from a start on a wiped disk.
		return nil, fmt.Sprintf("waiting to join a cluster through %s; one listed peer never founds by itself, "+
			"so run `skerry init` there if the cluster is new", seeds[0].Listed)
	}
	seeds = seeds[:min(len(seeds), maxFounders)]
	var absent []string
	for _, seed := range seeds {
		member, known := m.gossip.Lookup(seed.Peer.Name)
		switch {
		case seed.Err != nil:
			absent = append(absent, fmt.Sprintf("%s (%v)", seed.Listed, seed.Err))
		case !known || member.Down():
			absent = append(absent, seed.Listed+" (it has gone quiet)")
		case slices.Contains(founders, member.Peer):
			return nil, fmt.Sprintf("the first %d peers must be different machines, but %s is listed twice",
				len(seeds), member.Name)
		default:
			founders = append(founders, member.Peer)
		}
	}
	if len(absent) > 0 {
		return nil, "the cluster is founded once all its founders are up together; waiting for " +
			strings.Join(absent, " and ")
	}
	return founders, ""
}

// foundWith collects the founders' pledges, and then makes this node the only voter.
func (m *Member) foundWith(founders []bus.Peer) error {
	// This node is the first to pledge, so an id is on its disk before another hears of it, and a retry uses the same.
	cluster := cmp.Or(m.dir.Identity().Pledge, datadir.NewID())
	var names []string
	for _, founder := range founders {
		if _, err := m.call(m.ctx, founder, request{Method: methodPledge, Cluster: cluster}); err != nil {
			return fmt.Errorf("%s has not agreed: %w", founder.Name, err)
		}
		names = append(names, founder.Name)
	}

	m.lifecycleMu.Lock()
	defer m.lifecycleMu.Unlock()
	if m.knowsACluster() {
		return nil
	}
	if err := m.dir.Found(cluster, names); err != nil {
		return err
	}
	m.log.Info("founded the cluster", "cluster", m.config.Cluster, "id", cluster, "founders", names)
	m.announceDisk() // This wakes keepReconciling, which opens the replica.
	return nil
}

// knowsACluster reports whether the node is in a cluster, or has heard of one that it is about to join.
func (m *Member) knowsACluster() bool {
	return m.dir.Identity().Cluster != "" || m.currentInfo().Cluster != ""
}

// pledge promises to help found no cluster but this one. The promise is never withdrawn.
// The caller holds m.lifecycleMu.
func (m *Member) pledge(cluster string) error {
	if m.knowsACluster() {
		return errors.New("it is already in a cluster")
	}
	if earlier := m.dir.Identity().Pledge; earlier != "" && earlier != cluster {
		return fmt.Errorf("it agreed to an earlier founding; if that cluster never ran, stop that node, "+
			"remove %s and start it again", m.dir.Path)
	}
	return m.dir.Update(func(self *datadir.Identity) { self.Pledge = cluster })
}

// foundersWithoutReplica lists the founders that should hold a replica and do not yet.
// One that may not vote needs none.
func foundersWithoutReplica(founders []string, replicas []datadir.Replica, members []gossip.Member) []string {
	var missing []string
	for _, name := range founders {
		hasReplica := slices.ContainsFunc(replicas, func(r datadir.Replica) bool { return r.Name == name })
		mayNotVote := slices.ContainsFunc(members, func(m gossip.Member) bool { return m.Name == name && !m.MayVote })
		if !hasReplica && !mayNotVote {
			missing = append(missing, name)
		}
	}
	return missing
}
