package queue

import (
	"fmt"
	"slices"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/node/api"
	"skerry/topology"
)

// countFields are the fields of sinfo that sum up several nodes, or give the range of their sizes.
// Each must also be listed in mustAgree, or nodes that differ in it get separate lines.
func countFields() column.Fields[*nodeGroup] {
	isHeader := func(text string) bool { return text == "NODELIST" }
	sockets := func(n *api.Node) int { return n.Sockets }
	socketsCoresThreads := func(g *nodeGroup) string {
		return g.atLeast(sockets) + ":" + g.atLeast(format.CoresPerSocket) + ":" + g.atLeast(format.ThreadsPerCore)
	}
	// A load is kept in hundredths, so that loads which print the same are equal.
	load := func(n *api.Node) int { return int(n.Load*100 + 0.5) }
	formatLoad := func(hundredths int) string { return format.Float(float64(hundredths)/100, 2) }
	return column.Fields[*nodeGroup]{
		column.Text('N', "NodeList", "NODELIST", (*nodeGroup).nodeList).OverflowingIf(isHeader),
		column.Number('D', "Nodes", "NODES", func(g *nodeGroup) int { return len(g.nodes) }),
		column.Text('A', "NodeAI", "NODES(A/I)", func(g *nodeGroup) string { return g.countNodes().allocatedIdle() }),
		column.Text('F', "NodeAIOT", "NODES(A/I/O/T)", func(g *nodeGroup) string { return g.countNodes().String() }),
		column.Text('C', "CPUsState", "CPUS(A/I/O/T)", func(g *nodeGroup) string { return g.countCPUs().String() }),
		atLeastField('c', "CPUs", "CPUS", func(n *api.Node) int { return n.CPUs }),
		atLeastField('m', "Memory", "MEMORY", func(n *api.Node) int { return int(n.Memory.MiB()) }),
		atLeastField('X', "Sockets", "SOCKETS", sockets),
		atLeastField('Y', "Cores", "CORES", format.CoresPerSocket),
		atLeastField('Z', "Threads", "THREADS", format.ThreadsPerCore),
		column.Text('z', "SocketCoreThread", "S:C:T", socketsCoresThreads),
		rangeField('e', "FreeMem", "FREE_MEM", func(n *api.Node) int { return int(n.FreeMemory.MiB()) }, format.Int),
		rangeField('O', "CPUsLoad", "CPU_LOAD", load, formatLoad),
	}
}

// atLeastField makes a field that prints "8", or "8+" if some of the line's nodes have more. It sorts by the least.
func atLeastField(letter byte, name, header string, number func(*api.Node) int) groupField {
	text := func(g *nodeGroup) string { return g.atLeast(number) }
	sortKey := func(g *nodeGroup) int64 {
		least, _ := g.bounds(number)
		return int64(least)
	}
	return column.Text(letter, name, header, text).SortedBy(sortKey)
}

// rangeField is atLeastField for a field that prints both ends, as in "0.10-3.95".
func rangeField(letter byte, name, header string, number func(*api.Node) int, write func(int) string) groupField {
	field := atLeastField(letter, name, header, number)
	field.Text = func(g *nodeGroup) string {
		least, most := g.bounds(number)
		if least == most {
			return write(least)
		}
		return write(least) + "-" + write(most)
	}
	return field
}

func (g *nodeGroup) nodeList() string {
	names := make([]string, len(g.nodes))
	for i, n := range g.nodes {
		names[i] = n.Name
	}
	slices.SortFunc(names, topology.CompareNames)
	return topology.Compress(names)
}

// bounds gives the least and the most of something among a line's nodes, or zeros if it has none.
func (g *nodeGroup) bounds(number func(*api.Node) int) (least, most int) {
	for i, n := range g.nodes {
		value := number(n.Node)
		if i == 0 || value < least {
			least = value
		}
		if i == 0 || value > most {
			most = value
		}
	}
	return least, most
}

func (g *nodeGroup) atLeast(number func(*api.Node) int) string {
	least, most := g.bounds(number)
	if least != most {
		return format.Int(least) + "+"
	}
	return format.Int(least)
}

// stateCounts counts nodes or CPUs by their state. Those that are neither allocated nor idle are Slurm's "other".
type stateCounts struct {
	allocated int
	idle      int
	total     int
}

// add counts what one node has. What it has free is idle only if it takes new jobs.
func (c *stateCounts) add(n listedNode, allocated, total int) {
	c.allocated += allocated
	c.total += total
	if n.state.TakesNewJobs() {
		c.idle += total - allocated
	}
}

func (c stateCounts) allocatedIdle() string { return fmt.Sprintf("%d/%d", c.allocated, c.idle) }

// String writes "allocated/idle/other/total".
func (c stateCounts) String() string {
	other := c.total - c.allocated - c.idle
	return fmt.Sprintf("%d/%d/%d/%d", c.allocated, c.idle, other, c.total)
}

// countNodes counts a node as allocated if any of its CPUs is.
func (g *nodeGroup) countNodes() stateCounts {
	var counts stateCounts
	for _, n := range g.nodes {
		counts.add(n, min(1, n.UsedCPUs), 1)
	}
	return counts
}

func (g *nodeGroup) countCPUs() stateCounts {
	var counts stateCounts
	for _, n := range g.nodes {
		counts.add(n, n.UsedCPUs, n.CPUs)
	}
	return counts
}
