package consensus

// This file words the Problems of a Status. Each says what is wrong, and what to do about it.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skerry/bus"
)

// ownProblems lists those of this node's disk and FSM.
func (m *Member) ownProblems() []string {
	m.mu.Lock()
	diskErr := m.diskErr
	damage := m.damage
	follows := m.replica != nil && m.term == nil
	m.mu.Unlock()

	name := m.config.Name
	var problems []string
	if diskErr != nil {
		problems = append(problems, fmt.Sprintf(
			"%s cannot write its state: %v; free some space on that disk, or repair it", name, diskErr))
	}
	if damage != nil {
		problems = append(problems, fmt.Sprintf(
			"on %s, %v; a leader will replace that copy, and the disk needs a check", name, damage))
	}
	if follows { // The problems of a leader's FSM are in its info.
		problems = append(problems, m.config.FSM.Problems(name)...)
	}
	return problems
}

// leaderProblems lists those that the leader has published.
func leaderProblems(info clusterInfo) []string {
	problems := slices.Clone(info.Problems)
	if err := info.checkDiskSpace(); err != nil {
		problems = append(problems, err.Error())
	} else if len(info.DiskFull) > 0 {
		problems = append(problems, fmt.Sprintf(
			"the disk that holds the cluster's state is full on %s; free some space there",
			strings.Join(info.DiskFull, ", ")))
	}
	for _, peer := range info.Unconnected {
		problems = append(problems, fmt.Sprintf(
			"%s runs at %s, but does not connect to the leader at %s, so it gets no work and no vote; "+
				"let that through the firewalls, or %s",
			peer.Name, peer.Addr, info.Leader.Addr, networkRemedy))
	}
	for _, peer := range info.Unreachable {
		problems = append(problems, fmt.Sprintf(
			"%s advertises %s, where the leader cannot reach it, and nor could srun; "+
				"let that through the firewalls, correct its --listen, or %s",
			peer.Name, peer.Addr, networkRemedy))
	}
	return problems
}

// seedProblems names the seeds that refuse this node, and the nodes of other clusters that have called it.
func (m *Member) seedProblems() []string {
	if m.gossip == nil {
		return nil
	}
	var problems []string
	otherClusters := map[string]clusterSummary{} // The key is a node's name, or a seed as it is listed.
	for _, seed := range m.gossip.Seeds() {
		if errors.Is(seed.Err, bus.ErrOtherCluster) {
			otherClusters[seed.Listed] = clusterSummary{}
		} else if seed.Refused() {
			problems = append(problems, fmt.Sprintf(
				"the peer %s cannot be joined: %v; copy one node's config file to all the others",
				seed.Listed, seed.Err))
		}
	}
	m.mu.Lock()
	for name, node := range m.otherClusterNodes {
		if time.Since(node.heardAt) < otherClusterMemory {
			otherClusters[name] = node.summary
		}
	}
	m.mu.Unlock()

	own := m.ownSummary()
	for _, name := range slices.Sorted(maps.Keys(otherClusters)) {
		other := otherClusters[name]
		member, known := m.gossip.Lookup(name)
		liveInThisCluster := known && !member.Down() && member.Cluster == own.Cluster
		if other.Cluster == own.Cluster || liveInThisCluster {
			continue // One of the two has changed clusters since.
		}
		problems = append(problems, adviseOnOtherCluster(m.config.Name, m.config.Dir, own, name, other))
	}
	return problems
}
