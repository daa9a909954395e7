package config

import (
	"fmt"

	"skerry/topology"
)

// Island is a set of nodes that have a fast network in common.
type Island struct {
	Name string `json:"name"`
	// Switches lists the nodes behind each leaf switch.
	Switches [][]string `json:"switches"`
}

// readIslands reads the [islands] table. Each key is an island, with one host list for each of its leaf switches.
func readIslands(t *table) []Island {
	var islands []Island
	membership := islandsByNode{}
	for _, name := range t.keys() {
		if err := CheckName(name); err != nil {
			t.fail(name, "%v", err)
		}
		parseSwitch := func(hostList string) ([]string, error) {
			nodes, err := parseNodeNames(hostList)
			if err != nil {
				return nil, err
			}
			return nodes, membership.add(name, nodes)
		}
		islands = append(islands, Island{Name: name, Switches: t.wordLists(name, parseSwitch)})
	}
	return islands
}

// islandsByNode holds the island of each node that the file has listed so far.
type islandsByNode map[string]string

// add puts nodes in an island. It refuses a node that was listed before, and more nodes than a cluster can have.
func (m islandsByNode) add(island string, nodes []string) error {
	for _, node := range nodes {
		if other, listed := m[node]; listed {
			return fmt.Errorf("%s is already in the island %s; list each node once", node, other)
		}
		m[node] = island
		if len(m) > topology.MaxHosts {
			return fmt.Errorf("the islands have more than %d nodes", topology.MaxHosts)
		}
	}
	return nil
}

// Locate finds a node's island and the index of its leaf switch. An exact match of the name wins over one that
// differs in case. A node that is not listed has the empty island.
func (s *Settings) Locate(name string) (island string, leaf int) {
	island, leaf = s.locate(name, containsExactly)
	if island != "" {
		return island, leaf
	}
	return s.locate(name, containsAnyCase)
}

// LocateInFormat1 is Locate for a state of format 1, in which only an exact name matches.
func (s *Settings) LocateInFormat1(name string) (island string, leaf int) {
	return s.locate(name, containsExactly)
}

func (s *Settings) locate(name string, contains nameMatcher) (string, int) {
	for _, island := range s.Islands {
		for leaf, names := range island.Switches {
			if contains(names, name) {
				return island.Name, leaf
			}
		}
	}
	return "", 0
}
