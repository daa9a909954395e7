package shape

// This file finds the nodes that a file names, and what sets each apart from the others.
//
// It goes list by list and never node by node, as config.Settings.Node does, since a file may name 65,536 of them.

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"

	"skerry/node/config"
	"skerry/topology"
)

// node is one of the file's nodes.
type node struct {
	name string
	// cpus is nil if the file leaves the number to detection.
	cpus      *int
	hasMemory bool // The file gives its memory.
	// hardware tells apart the nodes for which the [[nodes]] tables say different things.
	hardware int
	// island counts from 1, and is 0 for the island of unlisted nodes. leaf counts the switches of all islands so.
	island int
	leaf   int
	// partitions has the indexes of the partitions that list it. Those that hold every node are not among them.
	partitions []int
	// takesDefaultJobs says that it runs the jobs that name no partition.
	takesDefaultJobs bool
}

func (n *node) isLogin() bool { return n.cpus != nil && *n.cpus == 0 }

// nodeSet finds nodes by their names in lower case, since a file may write one name in several cases.
type nodeSet map[string]*node

func (set nodeSet) find(name string) *node { return set[strings.ToLower(name)] }

// add keeps the first spelling of each name.
func (set nodeSet) add(names []string) {
	for _, name := range names {
		if set.find(name) == nil {
			set[strings.ToLower(name)] = &node{name: name}
		}
	}
}

// addPlain adds so many nodes under the first of the names n1, n2 and so on that are free.
func (set nodeSet) addPlain(count int) {
	want := len(set) + count
	for number := 1; len(set) < want; number++ {
		set.add([]string{fmt.Sprint("n", number)})
	}
}

// sorted returns the nodes in the order of their names.
func (set nodeSet) sorted() []*node {
	return slices.SortedFunc(maps.Values(set), func(a, b *node) int { return topology.CompareNames(a.name, b.name) })
}

// namesIn returns the names of those nodes of a list that are in the set.
func (set nodeSet) namesIn(list []string) []string {
	var names []string
	for _, name := range list {
		if n := set.find(name); n != nil {
			names = append(names, n.name)
		}
	}
	return topology.Distinct(names)
}

// namedNodes returns the nodes that a file names anywhere. A peer is a node too, unless it is given by its address.
func namedNodes(file source) nodeSet {
	set := nodeSet{}
	for _, nodeTable := range file.Settings.Nodes {
		set.add(nodeTable.Names)
	}
	if file.isSlurms {
		return set // Slurm's nodes are those with a NodeName line, whatever topology.conf still lists.
	}
	set.add(file.Settings.NamedNodes())
	for _, peer := range file.Peers {
		host, _, err := net.SplitHostPort(peer)
		if err != nil {
			host = peer
		}
		_, err = netip.ParseAddr(host)
		name := topology.ShortName(host)
		if err != nil && config.CheckName(name) == nil && !strings.EqualFold(name, "localhost") {
			set.add([]string{name})
		}
	}
	return set
}

// describe returns a new set of the same nodes, with what the settings say of each.
// The tables are the carried keys of the settings' [[nodes]] tables.
func (set nodeSet) describe(settings *config.Settings, tables []table) nodeSet {
	described := nodeSet{}
	for key, n := range set {
		described[key] = &node{name: n.name}
	}
	described.applySizes(settings.Nodes)
	described.applyHardware(settings.Nodes, tables)
	leaf := 0
	for i, island := range settings.Islands {
		for _, names := range island.Switches {
			leaf++
			for _, n := range described.members(names) {
				n.island = i + 1
				n.leaf = leaf
			}
		}
	}
	for i, partition := range settings.Policy.Partitions {
		if partition.Nodes == nil && !partition.Default {
			continue
		}
		for _, n := range described.members(partition.Nodes) {
			n.takesDefaultJobs = n.takesDefaultJobs || (partition.Default && !n.isLogin())
			if partition.Nodes != nil {
				n.partitions = append(n.partitions, i)
			}
		}
	}
	return described
}

// members returns the nodes of a list that are in the set, once each. As in the settings, nil stands for every node.
func (set nodeSet) members(list []string) []*node {
	if list == nil {
		return slices.Collect(maps.Values(set))
	}
	var nodes []*node
	for _, name := range set.namesIn(list) {
		nodes = append(nodes, set.find(name))
	}
	return nodes
}

// applySizes finds what the tables say of each node's CPUs and memory. It starts from the last, which overrides the
// others, so that of the tables that hold for every node only one for each key is applied.
func (set nodeSet) applySizes(tables []config.NodeTable) {
	for _, t := range slices.Backward(tables) {
		if t.CPUs == nil {
			continue
		}
		for _, n := range set.members(t.Names) {
			n.cpus = cmp.Or(n.cpus, t.CPUs)
		}
		if t.Names == nil {
			break
		}
	}
	for _, t := range slices.Backward(tables) {
		if t.Memory == nil {
			continue
		}
		for _, n := range set.members(t.Names) {
			n.hasMemory = true
		}
		if t.Names == nil {
			break
		}
	}
}

// applyHardware gives two nodes the same hardware if tables that say the same name both, in the same order.
func (set nodeSet) applyHardware(parsed []config.NodeTable, tables []table) {
	type change struct {
		before int
		keys   string
	}
	hardwareAfter := map[change]int{}
	for i, nodeTable := range parsed {
		keys := maps.Clone(tables[i])
		delete(keys, "names")
		if nodeTable.Names == nil || len(keys) == 0 {
			continue
		}
		text := encode(keys)
		for _, n := range set.members(nodeTable.Names) {
			step := change{before: n.hardware, keys: text}
			if hardwareAfter[step] == 0 {
				hardwareAfter[step] = len(hardwareAfter) + 1
			}
			n.hardware = hardwareAfter[step]
		}
	}
}
