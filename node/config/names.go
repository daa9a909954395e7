package config

// This file checks names, and matches the node names in the file with those that the nodes give themselves.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/sched"
	"skerry/topology"
)

// CheckName refuses a name that would not be safe in paths, NATS subjects and host lists.
// It serves for clusters, nodes, islands and partitions.
func CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	const maxLength = 63 // A label of a host name is no longer.
	if name == "" || len(name) > maxLength || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("%.70q cannot be a name; use up to %d letters, digits, - and _", name, maxLength)
	}
	return nil
}

func parseName(text string) (string, error) {
	return text, CheckName(text)
}

// parseNodeNames expands a host list. A full host name in it stands for the node of its first label.
func parseNodeNames(hostList string) ([]string, error) {
	names, err := topology.Expand(hostList)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errors.New("the host list is empty; name some nodes, or leave the key out")
	}
	for i := range names {
		names[i] = topology.ShortName(names[i])
	}
	return names, nil
}

// nameMatcher reports whether a list from the file names a node. Format 1 matches exactly, and later ones ignore case.
type nameMatcher func(listed []string, node string) bool

func containsExactly(listed []string, node string) bool {
	return slices.Contains(listed, node)
}

func containsAnyCase(listed []string, node string) bool {
	return slices.ContainsFunc(listed, func(name string) bool { return strings.EqualFold(name, node) })
}

// NamedNodes returns the sorted names of all the nodes that the settings mention.
func (s *Settings) NamedNodes() []string {
	var names []string
	for _, nodeTable := range s.Nodes {
		names = append(names, nodeTable.Names...)
	}
	for _, partition := range s.Policy.Partitions {
		names = append(names, partition.Nodes...)
	}
	for _, island := range s.Islands {
		names = append(names, slices.Concat(island.Switches...)...)
	}
	slices.SortFunc(names, topology.CompareNames)
	return slices.Compact(names)
}

// PolicyFor returns the policy for a cluster of these nodes. The scheduler compares names exactly, so each name in a
// partition gets the case that the node itself uses. The settings are left as they are.
func (s *Settings) PolicyFor(nodes []string) sched.Policy {
	spelling := topology.NewSpelling(nodes)
	policy := s.Policy
	policy.Partitions = slices.Clone(policy.Partitions)
	for i := range policy.Partitions {
		policy.Partitions[i].Nodes = spelling.Respell(policy.Partitions[i].Nodes)
	}
	return policy
}

// Unmatched describes each [[nodes]] table, island and partition that names none of these nodes, whatever the case.
// That usually means a typing mistake.
func (s *Settings) Unmatched(nodes []string) []string {
	spelling := topology.NewSpelling(nodes)
	isKnown := func(name string) bool {
		_, found := spelling.Find(name)
		return found
	}
	var descriptions []string
	check := func(what string, names []string) {
		if names == nil || slices.ContainsFunc(names, isKnown) {
			return
		}
		description := fmt.Sprintf("%s, for %.80q, matches no node", what, topology.Compress(names))
		descriptions = append(descriptions, description)
	}
	for i, nodeTable := range s.Nodes {
		check(fmt.Sprintf("[[nodes]] table %d", i+1), nodeTable.Names)
	}
	for _, island := range s.Islands {
		check("the island "+island.Name, slices.Concat(island.Switches...))
	}
	for _, partition := range s.Policy.Partitions {
		if len(partition.Nodes) > 0 {
			check("the partition "+partition.Name, partition.Nodes)
		}
	}
	return descriptions
}
