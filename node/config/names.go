package config

import (
	"fmt"
	"slices"
	"strings"

	"skerry/sched"
	"skerry/topology"
)

func containsAnyCase(names []string, name string) bool {
	return slices.ContainsFunc(names, func(listed string) bool { return strings.EqualFold(listed, name) })
}

// PolicyFor returns the policy with the nodes of each partition spelled as these nodes spell themselves.
func (s *Settings) PolicyFor(nodes []string) sched.Policy {
	spelling := topology.NewSpelling(nodes)
	policy := s.Policy
	policy.Partitions = slices.Clone(policy.Partitions)
	for i := range policy.Partitions {
		policy.Partitions[i].Nodes = spelling.Respell(policy.Partitions[i].Nodes)
	}
	return policy
}

// Unmatched describes each table, island and partition that names none of these nodes, in any case.
func (s *Settings) Unmatched(nodes []string) []string {
	spelling := topology.NewSpelling(nodes)
	isKnown := func(name string) bool {
		_, found := spelling.Find(name)
		return found
	}
	var unmatched []string
	check := func(what string, names []string) {
		if names != nil && !slices.ContainsFunc(names, isKnown) {
			unmatched = append(unmatched, fmt.Sprintf("%s, for %.80q, matches no node", what, topology.Compress(names)))
		}
	}
	for i, table := range s.Nodes {
		check(fmt.Sprintf("[[nodes]] table %d", i+1), table.Names)
	}
	for _, island := range s.Islands {
		check("the island "+island.Name, slices.Concat(island.Switches...))
	}
	for _, partition := range s.Policy.Partitions {
		if len(partition.Nodes) > 0 {
			check("the partition "+partition.Name, partition.Nodes)
		}
	}
	return unmatched
}
