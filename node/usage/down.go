package usage

// This file works out the "Down" column of sreport's utilization report.

import (
	"time"

	"skerry/job"
)

// Node is what a node offers to jobs, and when it could take no work.
type Node struct {
	Offers job.Amount
	// Outages must not overlap each other.
	Outages []Period
}

// Down returns what the nodes would have offered during their outages within a period. What was still allocated to
// runs meanwhile, as on a node that is draining, is left out, so that no hour counts as both allocated and down.
func Down(nodes map[string]Node, runs []*job.Job, period Period, now time.Time) Total {
	allocatedByNode := allocatedDuringOutages(nodes, runs, period, now)
	var down Total
	for name, n := range nodes {
		offers := n.Offers
		offers.Nodes = 1
		lost := allocatedFor(offers, n.outageHours(period))
		allocated := allocatedByNode[name]
		down.NodeHours += max(0, lost.NodeHours-allocated.NodeHours)
		down.CPUHours += max(0, lost.CPUHours-allocated.CPUHours)
		down.GPUHours += max(0, lost.GPUHours-allocated.GPUHours)
		down.GiBHours += max(0, lost.GiBHours-allocated.GiBHours)
	}
	return down
}

// allocatedDuringOutages returns, by node, what was allocated to the runs during that node's outages in the period.
func allocatedDuringOutages(nodes map[string]Node, runs []*job.Job, period Period, now time.Time) map[string]Total {
	byNode := map[string]Total{}
	for _, j := range runs {
		run, started := periodOfRun(j, now)
		if !started {
			continue
		}
		for _, alloc := range j.Allocation {
			amount := alloc.Amount()
			hours := nodes[alloc.Node].outageHours(period.intersect(run))
			byNode[alloc.Node] = byNode[alloc.Node].Plus(allocatedFor(amount, hours))
		}
	}
	return byNode
}

// outageHours returns for how long the node could take no work within the period.
func (n Node) outageHours(period Period) float64 {
	hours := 0.0
	for _, outage := range n.Outages {
		hours += period.Overlap(outage.Start, outage.End).Hours()
	}
	return hours
}
