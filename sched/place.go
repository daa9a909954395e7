package sched

// The search for a job's nodes goes from the top down: this file chooses the island, place_switches.go the leaf
// switches within it, and place_nodes.go the nodes under those.
// For a job that starts now, place_gpus.go then has a say.

import "cmp"

// place chooses nodes for a job and deals its tasks to them. It returns them in the order of their names, or nil if the
// job does not fit in the window.
func (t *timeline) place(d *demand, w *window) []candidate {
	placement := t.placeAnywhere(d, w)
	// Only a start gains from the best cards. Other windows tell whether or when a job fits, or have their own cost.
	if isStart := w.from == 0 && w.free != nil && w.cost == nil; isStart && t.total.GPUs > 0 {
		return t.improveForGPUs(d, w, placement)
	}
	return placement
}

// placeAnywhere is place without regard to which cards are best for the job.
// The first time that a job does not fit, this also settles whether it must leave CPUs for idle GPUs.
func (t *timeline) placeAnywhere(d *demand, w *window) []candidate {
	placement := t.search(d, w)
	if placement != nil || !d.keepsCPUsForGPUs || d.keepingTested {
		return placement
	}
	// CPUs are kept for GPUs only from jobs that can do without them.
	d.keepingTested = true
	d.keepsCPUsForGPUs = t.search(d, emptyClusterWindow()) != nil
	if d.keepsCPUsForGPUs {
		return nil
	}
	return t.search(d, w)
}

// fits reports whether place finds any nodes.
func (t *timeline) fits(d *demand, w *window) bool { return t.placeAnywhere(d, w) != nil }

func (t *timeline) search(d *demand, w *window) []candidate {
	if !t.clusterPoolsSuffice(d, w) {
		return nil
	}
	all := t.candidates(d, w)
	var chosen []candidate
	if t.hasWorkstations && countLastResorts(all) > 0 {
		chosen = t.chooseSparingGPUs(d, w, withoutLastResorts(all))
	}
	if d.wantsMoreThan(chosen) {
		chosen = t.chooseSparingGPUs(d, w, all)
	}
	if chosen != nil {
		d.deal(chosen)
	}
	return chosen
}

// chooseSparingGPUs keeps a job that needs no GPUs off the nodes that have some, if it can.
func (t *timeline) chooseSparingGPUs(d *demand, w *window, all []candidate) (chosen []candidate) {
	if t.total.GPUs > 0 && !d.usesGPUs() && w.cost == nil {
		withoutGPUs := filter(all, func(c candidate) bool { return len(t.nodes[c.node].gpus) == 0 || c.required })
		if len(withoutGPUs) < len(all) {
			chosen = t.chooseAlike(d, withoutGPUs)
		}
	}
	if d.wantsMoreThan(chosen) {
		chosen = t.chooseAlike(d, all)
	}
	return chosen
}

// wantsMoreThan reports whether a search among more candidates could do better than these nodes, which may be none.
func (d *demand) wantsMoreThan(chosen []candidate) bool {
	return chosen == nil || d.wantsMostNodes && len(chosen) < d.maxNodes
}

// chooseAlike tries each of the features in the job's brackets, and returns the best nodes that it finds, or nil.
// Of equal choices it takes the one that was named first.
func (t *timeline) chooseAlike(d *demand, all []candidate) []candidate {
	if d.alternativeCount == 0 {
		return t.chooseIsland(d, all)
	}
	var best islandChoice
	for place := range d.alternativeCount {
		t.effort += len(all) / 4
		alike := filter(all, func(c candidate) bool { return d.alternativesOf[c.node]&(1<<place) != 0 })
		choice := islandChoice{nodes: t.chooseIsland(d, alike)}
		if choice.nodes != nil && (best.nodes == nil || choice.isBetter(d, &best)) {
			best = choice
		}
	}
	return best.nodes
}

// islandChoice is the best nodes within one island, or across all of them.
type islandChoice struct {
	nodes        []candidate
	spansIslands bool
	switches     int
	// freeCPUs counts those of all the candidates that the nodes were chosen from.
	freeCPUs int
}

// isBetter prefers, in the end, the fewest switches and then the fullest island, so that the emptier ones stay whole.
func (a *islandChoice) isBetter(d *demand, b *islandChoice) bool {
	if d.wantsMostNodes && len(a.nodes) != len(b.nodes) {
		return len(a.nodes) > len(b.nodes)
	}
	return cmp.Or(
		falseFirst(a.spansIslands, b.spansIslands),
		cmp.Compare(countLastResorts(a.nodes), countLastResorts(b.nodes)),
		cmp.Compare(totalsOf(a.nodes).cost, totalsOf(b.nodes).cost),
		cmp.Compare(a.switches, b.switches),
		cmp.Compare(a.freeCPUs, b.freeCPUs),
	) < 0
}

// chooseIsland tries every island, and returns the best nodes that it finds, or nil.
func (t *timeline) chooseIsland(d *demand, all []candidate) []candidate {
	if d.minNodes == 1 && !d.wantsMostNodes {
		if one := d.chooseOneNode(all); one != nil || d.maxNodes == 1 {
			return one
		}
	}
	var best islandChoice
	try := func(candidates []candidate, spansIslands bool) {
		sum := totalsOf(candidates)
		if !d.isCoveredBy(sum) {
			return
		}
		choice := islandChoice{spansIslands: spansIslands, freeCPUs: sum.freeCPUs}
		choice.nodes, choice.switches = t.chooseSwitches(d, candidates)
		if choice.nodes != nil && (best.nodes == nil || choice.isBetter(d, &best)) {
			best = choice
		}
	}
	for island := range byIsland(all) {
		try(island, false)
	}
	if d.SpanIslands && (best.nodes == nil || d.wantsMostNodes) {
		try(all, true)
	}
	return best.nodes
}

// soleNode is a candidate that holds the whole job, with the free CPUs of the candidates around it.
type soleNode struct {
	*candidate
	islandCPUs, leafCPUs int
}

// isBetter prefers the fullest node. Among idle nodes it looks at the island first, so that the emptier islands and
// switches stay whole for wide jobs.
func (a soleNode) isBetter(b soleNode) bool {
	switch {
	case a.cost != b.cost:
		return a.cost < b.cost
	case a.freeGPUs != b.freeGPUs:
		return a.freeGPUs < b.freeGPUs
	case a.idle != b.idle:
		return b.idle
	case a.idle && a.islandCPUs != b.islandCPUs:
		return a.islandCPUs < b.islandCPUs
	case a.freeCPUs != b.freeCPUs:
		return a.freeCPUs < b.freeCPUs
	case a.islandCPUs != b.islandCPUs:
		return a.islandCPUs < b.islandCPUs
	}
	return a.leafCPUs < b.leafCPUs
}

// isHeldBy reports whether one candidate can hold the whole job.
func (d *demand) isHeldBy(c *candidate) bool {
	return c.units >= d.units && c.gpus >= d.gpusInAll && (c.required || len(d.required) == 0)
}

// chooseOneNode finds the best node that holds the whole job, or returns nil.
func (d *demand) chooseOneNode(all []candidate) []candidate {
	var best soleNode
	for island := range byIsland(all) {
		islandCPUs := totalsOf(island).freeCPUs
		for leaf := range byLeaf(island) {
			leafCPUs := totalsOf(leaf).freeCPUs
			for i := range leaf {
				c := soleNode{candidate: &leaf[i], islandCPUs: islandCPUs, leafCPUs: leafCPUs}
				if d.isHeldBy(c.candidate) && (best.candidate == nil || c.isBetter(best)) {
					best = c
				}
			}
		}
	}
	if best.candidate == nil {
		return nil
	}
	return []candidate{*best.candidate}
}
