package sched

import (
	"fmt"
	"slices"

	"skerry/job"
)

// sayGPUStates names the cards that could hold the job's share, but for something other than jobs.
func (x *explainer) sayGPUStates(d *demand) {
	if !d.sharesCards() {
		return
	}
	const mostShown = 4
	var lines []string
	for _, node := range slices.Sorted(slices.Values(d.eligible)) {
		n := &x.nodes[node]
		for gpu, card := range n.gpus {
			if n.Unavailable != "" || !card.inService || !d.acceptsGPU(n, gpu) {
				continue
			}
			if why := d.gpuStateText(n, gpu, x.free.of(node)); why != "" {
				lines = append(lines, why)
			}
		}
	}
	for _, line := range lines[:min(len(lines), mostShown)] {
		x.say("%s.", line)
	}
	if len(lines) > mostShown {
		x.say("`skerry status` shows %s like these.", job.Counted(len(lines)-mostShown, "more card"))
	}
}

// gpuStateText says how a card's state keeps the job's share off it, or nothing.
func (d *demand) gpuStateText(n *node, gpu int, free vector) string {
	card := n.gpus[gpu]
	name := fmt.Sprintf("GPU %d of %s", gpu, n.Name)
	if card.Unread {
		return name + " takes no new shares while its memory cannot be read by process; see `skerry status`"
	}
	left := max(0, job.Bytes(free[job.FirstGPUPool+gpu])-card.OutsideMemory)
	if card.OutsideMemory == 0 || int64(left) >= d.gpuShare {
		return ""
	}
	return fmt.Sprintf("%s has %s free of %s, because processes outside any job use %s; `skerry status` names them",
		name, left.Exact(), n.Hardware.GPUs[gpu].Memory.Exact(), card.OutsideMemory.Exact())
}

// nodesWithItsDevices keeps those of some nodes that have the kinds of GPUs and counted devices that the job needs.
func (c *Cluster) nodesWithItsDevices(d *demand, nodes []int) []int {
	return filter(nodes, func(node int) bool {
		n := &c.nodes[node]
		return d.hasPerNodeResources(n, n.full) && (!d.wantsWholeGPUs() || d.usableGPUs(n, n.full) > 0)
	})
}
