package report

// This file writes the table of nodes in `skerry status`. In a large cluster, one line stands for several nodes.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
)

const (
	// maxNodeLines is how long the table may be before nodes are grouped.
	maxNodeLines = 16
	// barWidth is the number of characters in the bar that shows how much of a resource is allocated.
	barWidth = 8
	// variousStates is the state of a group whose nodes differ. The problems name those that are out of service.
	variousStates = "various"
)

// nodeGroup is one line of the table: a single node, or the sum of several on one island.
type nodeGroup struct {
	island string
	state  string
	names  []string
	cpus   Gauge
	memory Gauge
	gpus   Gauge
}

func writeNodeTable(b *strings.Builder, nodes []Node, p Palette) {
	hasIslands := slices.ContainsFunc(nodes, func(n Node) bool { return n.Island != "" })
	hasGPUs := slices.ContainsFunc(nodes, func(n Node) bool { return n.GPUs.Total > 0 })

	// The cells of a column must all be painted or all be bare, or the escape codes would upset their alignment.
	// The last column is never padded, so it is exempt.
	lines := [][]string{{
		"ISLAND",
		"NODES",
		p.paint(uncoloured, "STATE"),
		p.paint(uncoloured, "CPUS"),
		p.paint(uncoloured, "MEMORY"),
		"GPUS",
	}}
	for _, group := range groupToFit(nodes) {
		lines = append(lines, []string{
			cmp.Or(group.island, "-"),
			shortHostList(group.names),
			p.paint(nodeStateColour(group.state), group.state),
			formatBar(group.cpus, formatCount, p),
			formatBar(group.memory, formatByteCount, p),
			formatBar(group.gpus, formatCount, p),
		})
	}
	// The first and the last column are left out of a cluster that has nothing to put in them.
	for i, cells := range lines {
		if !hasIslands {
			cells = cells[1:]
		}
		if !hasGPUs {
			cells = cells[:len(cells)-1]
		}
		lines[i] = cells
	}
	writeTable(b, lines)
}

// groupToFit groups nodes no more than it must to stay within maxNodeLines: not at all, by island and state, or by
// island alone.
func groupToFit(nodes []Node) []nodeGroup {
	if len(nodes) <= maxNodeLines {
		return groupNodes(nodes, func(nodeGroup, Node) bool { return false })
	}
	groups := groupNodes(nodes, func(g nodeGroup, n Node) bool { return g.island == n.Island && g.state == n.State })
	if len(groups) <= maxNodeLines {
		return groups
	}
	return groupNodes(nodes, func(g nodeGroup, n Node) bool { return g.island == n.Island })
}

// groupNodes puts each node in the first group that it belongs to, or in a new one. The groups are sorted by island.
func groupNodes(nodes []Node, belongs func(nodeGroup, Node) bool) []nodeGroup {
	var groups []nodeGroup
	for _, n := range nodes {
		index := slices.IndexFunc(groups, func(g nodeGroup) bool { return belongs(g, n) })
		if index < 0 {
			index = len(groups)
			groups = append(groups, nodeGroup{island: n.Island, state: n.State})
		}
		groups[index].add(n)
	}
	slices.SortStableFunc(groups, func(a, b nodeGroup) int { return cmp.Compare(a.island, b.island) })
	return groups
}

func (g *nodeGroup) add(n Node) {
	if g.state != n.State {
		g.state = variousStates
	}
	g.names = append(g.names, n.Name)
	g.cpus = g.cpus.Plus(n.CPUs)
	g.memory = g.memory.Plus(n.Memory)
	g.gpus = g.gpus.Plus(n.GPUs)
}

func nodeStateColour(state string) colour {
	switch state {
	case nodeIdle:
		return green
	case nodeMixed, nodeAllocated, nodeOff, variousStates:
		return uncoloured
	case nodeReserved, nodeDrained, nodeRebooting:
		return yellow
	}
	return red
}

// formatBar draws a gauge as in "██░░░░░░ 2/8". Any use at all shows, and only a full gauge looks full.
func formatBar(gauge Gauge, format func(int64) string, p Palette) string {
	if gauge.Total == 0 {
		return p.paint(uncoloured, "-")
	}
	filled := min(barWidth, int(gauge.Used*barWidth/gauge.Total))
	if gauge.Used > 0 {
		filled = max(filled, 1)
	}
	bar := p.paint(yellow, strings.Repeat("█", filled)) + strings.Repeat("░", barWidth-filled)
	return fmt.Sprintf("%s %s/%s", bar, format(gauge.Used), format(gauge.Total))
}

func formatCount(count int64) string {
	return strconv.FormatInt(count, 10)
}

func formatByteCount(bytes int64) string {
	return job.Bytes(bytes).String()
}
