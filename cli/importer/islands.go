package importer

// This file turns topology.conf into the [islands] table. Slurm runs no job across switches that are not connected,
// so each set of connected switches becomes an island.

import (
	"slices"

	"skerry/topology"
)

// networkSwitch is a switch of topology.conf, or a block, which is treated as one.
type networkSwitch struct {
	name      string
	nodes     []string // A node that hangs from several switches is listed only under the first.
	children  []*networkSwitch
	hasParent bool

	// mergedInto keeps the connected sets as a union-find forest. It is nil in the switch that represents its set.
	mergedInto *networkSwitch
}

// representative returns the same switch for all that are connected. It shortens the path to that as it goes.
func (sw *networkSwitch) representative() *networkSwitch {
	for sw.mergedInto != nil {
		next := sw.mergedInto
		if next.mergedInto != nil {
			sw.mergedInto = next.mergedInto
		}
		sw = next
	}
	return sw
}

func (sw *networkSwitch) connect(other *networkSwitch) {
	ours := sw.representative()
	theirs := other.representative()
	if ours != theirs {
		theirs.mergedInto = ours
	}
}

func (c *converter) writeIslands() {
	islands := connectedSets(c.readSwitches())
	if len(islands) == 0 || c.singleMachine {
		return
	}
	c.global.use("TopologyPlugin")
	c.out.section("[islands]")
	c.out.comment("An island for each tree of topology.conf, with a host list for each leaf switch. " +
		"No job spans islands unless it asks to.")
	for _, switches := range islands {
		var hostLists []string
		for _, sw := range switches {
			if len(sw.nodes) > 0 {
				hostLists = append(hostLists, topology.Compress(sw.nodes))
			}
		}
		name := c.validName(topSwitch(switches).name)
		c.out.set(name, hostLists)
	}
}

// readSwitches returns the switches in the order of their lines, connected as topology.conf says.
func (c *converter) readSwitches() []*networkSwitch {
	var lines []line
	for _, l := range c.topologyLines {
		if l.head().hasKey("SwitchName", "BlockName") {
			lines = append(lines, l)
		}
	}
	switches := c.switchesWithNodes(lines)
	c.linkChildren(switches, lines)
	if c.err != nil {
		return nil
	}
	return switches
}

// switchesWithNodes makes a switch of each line, and connects those that have a node in common.
func (c *converter) switchesWithNodes(lines []line) []*networkSwitch {
	var switches []*networkSwitch
	switchOfNode := map[string]*networkSwitch{}
	for _, l := range lines {
		sw := &networkSwitch{name: l.useValue("SwitchName", "BlockName")}
		switches = append(switches, sw)
		if l.head().hasKey("BlockName") {
			switches[0].connect(sw) // A job may span blocks, so they are all one island.
		}
		for _, name := range c.hosts(l.use("Nodes")) {
			if earlier := switchOfNode[name]; earlier != nil {
				earlier.connect(sw)
				continue
			}
			switchOfNode[name] = sw
			sw.nodes = append(sw.nodes, name)
		}
		if len(switchOfNode) > topology.MaxHosts {
			c.fail(l.head().errorf("there are over %d nodes", topology.MaxHosts))
			return nil
		}
	}
	return switches
}

// linkChildren connects each switch with those that its line, which has the same index, lists under Switches.
func (c *converter) linkChildren(switches []*networkSwitch, lines []line) {
	byName := map[string]*networkSwitch{}
	for _, sw := range switches {
		byName[sw.name] = sw
	}
	for i, parent := range switches {
		list := lines[i].use("Switches")
		if list == nil {
			continue
		}
		names, err := c.expand(list.value, list)
		if err != nil {
			c.fail(list.errorf("%w", err))
			return
		}
		for _, name := range names {
			child := byName[name]
			if child == nil {
				c.fail(list.errorf("no SwitchName line defines %.40q", name))
				return
			}
			child.hasParent = true
			parent.children = append(parent.children, child)
			parent.connect(child)
		}
	}
}

// connectedSets groups the switches that are connected. Sets, and the switches in each, keep the order of the file.
func connectedSets(switches []*networkSwitch) [][]*networkSwitch {
	var sets [][]*networkSwitch
	indexOfSet := map[*networkSwitch]int{}
	for _, sw := range switches {
		representative := sw.representative()
		i, found := indexOfSet[representative]
		if !found {
			i = len(sets)
			indexOfSet[representative] = i
			sets = append(sets, nil)
		}
		sets[i] = append(sets[i], sw)
	}
	return sets
}

// topSwitch returns the switch after which a connected set is named. That is the first with no parent, except that it
// descends through switches with one child, which are often dummies that only make trees equally deep.
func topSwitch(switches []*networkSwitch) *networkSwitch {
	top := switches[0] // In a file with a loop, every switch may have a parent.
	if i := slices.IndexFunc(switches, func(sw *networkSwitch) bool { return !sw.hasParent }); i >= 0 {
		top = switches[i]
	}
	for range switches { // The number of switches bounds the descent, for the same reason.
		if len(top.children) == 1 {
			top = top.children[0]
		}
	}
	return top
}
