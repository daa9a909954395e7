package report

// This file writes what `skerry status` says of single GPUs.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
)

const (
	// maxCardLines is how many cards get a line each. A larger cluster gets one line for all.
	maxCardLines = 32
	// maxFreeSizes is how many different sizes that line names.
	maxFreeSizes = 4
)

// writeCards writes nothing for a cluster without GPUs. It leaves out the nodes that take no work.
func writeCards(b *strings.Builder, nodes []Node) {
	table := [][]string{{"NODE", "GPU", "MODEL", "STATE", "FREE MEMORY", "LOAD", "JOBS"}}
	nodesByFree := map[int64][]string{}
	for _, n := range nodes {
		if n.Reason != "" {
			continue
		}
		for _, card := range n.Cards {
			table = append(table, append([]string{n.Name}, card.cells()...))
			if card.Free > 0 {
				nodesByFree[card.Free] = append(nodesByFree[card.Free], n.Name)
			}
		}
	}
	switch cards := len(table) - 1; {
	case cards > maxCardLines || len(nodes) > maxNodeLines:
		writeFreeSizes(b, nodesByFree)
	case cards > 0:
		b.WriteString("\n")
		writeTable(b, table)
	}
}

// writeFreeSizes takes, for each size, the node of every card that has so much free.
func writeFreeSizes(b *strings.Builder, nodesByFree map[int64][]string) {
	sizes := slices.Sorted(maps.Keys(nodesByFree))
	slices.Reverse(sizes)
	var parts []string
	for _, size := range sizes[:min(len(sizes), maxFreeSizes)] {
		cards := job.Counted(len(nodesByFree[size]), "card")
		nodes := shortHostList(slices.Compact(nodesByFree[size]))
		parts = append(parts, fmt.Sprintf("%s on %s of %s", formatByteCount(size), cards, nodes))
	}
	if len(sizes) > maxFreeSizes {
		parts = append(parts, "less on others, which --json lists")
	}
	if len(parts) > 0 {
		fmt.Fprintf(b, "Free GPU memory: %s.\n", strings.Join(parts, "; "))
	}
}

func (c *Card) cells() []string {
	free := "-"
	if c.Memory > 0 {
		free = formatByteCount(c.Free) + " of " + formatByteCount(c.Memory)
	}
	load := "-"
	if c.Load != nil {
		load = fmt.Sprintf("%d%%", *c.Load)
	}
	return []string{strconv.Itoa(c.Index), cmp.Or(c.Model, "-"), c.State, free, load, c.jobList()}
}

func (c *Card) jobList() string {
	const maxNamed = 5
	var ids []string
	for _, id := range c.Jobs[:min(len(c.Jobs), maxNamed)] {
		ids = append(ids, fmt.Sprint(id))
	}
	list := cmp.Or(strings.Join(ids, ","), "-")
	if more := len(c.Jobs) - maxNamed; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}
