package config

import (
	"fmt"
	"slices"

	"skerry/topology"
)

// Island is nodes that share a fast network.
type Island struct {
	Name     string     `json:"name"`
	Switches [][]string `json:"switches"` // The nodes behind each leaf switch.
}

func readIslands(t *table) []Island {
	var islands []Island
	home := map[string]string{}
	for _, name := range t.keys() {
		if err := CheckName(name); err != nil {
			t.fail(name, "%v", err)
		}
		island := Island{Name: name, Switches: each(t, name, func(list string) ([]string, error) {
			nodes, err := nodeNames(list)
			for _, node := range nodes {
				if other, listed := home[node]; listed {
					return nil, fmt.Errorf("%s is already in the island %s; list each node once", node, other)
				}
				home[node] = name
				if len(home) > topology.MaxHosts {
					return nil, fmt.Errorf("the islands have more than %d nodes", topology.MaxHosts)
				}
			}
			return nodes, err
		})}
		islands = append(islands, island)
	}
	return islands
}

// Locate finds a node's island and leaf switch, by its name in any case. An unlisted node has the empty island.
func (s *Settings) Locate(name string) (island string, leaf int) {
	island, leaf = s.LocateInFormat1(name)
	if island != "" {
		return island, leaf
	}
	return s.locate(name, containsAnyCase)
}

// LocateInFormat1 is Locate for a state of format 1, in which only an exact name matches.
func (s *Settings) LocateInFormat1(name string) (island string, leaf int) {
	return s.locate(name, slices.Contains[[]string])
}

func (s *Settings) locate(name string, contains func([]string, string) bool) (island string, leaf int) {
	for _, island := range s.Islands {
		for leaf, names := range island.Switches {
			if contains(names, name) {
				return island.Name, leaf
			}
		}
	}
	return "", 0
}
