package sched

import (
	"cmp"
	"slices"

	"skerry/sched/internal/arith"
)

// chooseNodes picks the fewest candidates that hold the job, but no fewer than least. It returns nil if there are none.
// It reorders the list, and its result may be a part of it.
func (t *timeline) chooseNodes(d *demand, candidates []candidate, least int) []candidate {
	if len(candidates) < least || !d.isCoveredBy(totalsOf(candidates)) {
		return nil
	}
	t.effort += 4 * len(candidates)
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			trueFirst(a.required, b.required),
			cmp.Compare(b.units, a.units),
			cmp.Compare(b.gpus, a.gpus),
			fullestFirst(a, b),
		)
	})
	count := d.nodesNeeded(candidates, least)
	if count == 0 && d.gpusInAll > 0 && d.units > 0 {
		// The nodes with the most units lack the GPUs, so try those with the most GPUs.
		optional := candidates[len(d.required):]
		slices.SortStableFunc(optional, func(a, b candidate) int { return cmp.Compare(b.gpus, a.gpus) })
		count = d.nodesNeeded(candidates, least)
		if count == 0 {
			return t.balanceUnitsAndGPUs(d, candidates, least)
		}
	}
	if count == 0 {
		return nil
	}
	if d.spreadsEvenly && count > len(d.required) {
		if chosen := d.fullestForEqualParts(candidates, count); chosen != nil {
			return chosen
		}
	}
	d.tightenLastNode(candidates, count)
	return candidates[:count]
}

// nodesNeeded is how many of the first candidates it takes to hold the job, or 0 if that is more than it may have.
func (d *demand) nodesNeeded(candidates []candidate, least int) int {
	var sum totals
	for i := range min(len(candidates), d.maxNodes) {
		sum.add(&candidates[i])
		if sum.nodes >= least && d.isCoveredBy(sum) {
			return sum.nodes
		}
	}
	return 0
}

// fullestForEqualParts picks the fullest count of the nodes that can each take an equal part of the job, or returns nil
// if too few can. The required nodes must come first in the list.
func (d *demand) fullestForEqualParts(candidates []candidate, count int) []candidate {
	units := arith.CeilDiv(d.units, count)
	gpus := arith.CeilDiv(d.gpusInAll, count)
	able := filter(candidates, func(c candidate) bool { return c.required || c.units >= units && c.gpus >= gpus })
	slices.SortFunc(able[len(d.required):], fullestFirst)
	if len(able) < count || !d.isCoveredBy(totalsOf(able[:count])) {
		return nil
	}
	return able[:count]
}

// tightenLastNode replaces the last of the first count candidates. It takes only what the others leave over,
// so the fullest node that can hold that will do.
func (d *demand) tightenLastNode(candidates []candidate, count int) {
	last := &candidates[count-1]
	if last.required {
		return
	}
	others := totalsOf(candidates[:count-1])
	for _, c := range candidates[count:] {
		completesJob := others.units+c.units >= d.units && others.gpus+c.gpus >= d.gpusInAll
		if completesJob && fullestFirst(c, *last) < 0 {
			*last = c
		}
	}
}

// maxBalanceSteps bounds balanceUnitsAndGPUs. It is enough for 64 GPUs on 16 of 1,000 nodes.
const maxBalanceSteps = 1 << 20

// selection is a set of candidates as a linked list, so that sets can have their earlier members in common.
type selection struct {
	units   int        // It counts those of the required nodes too.
	last    int        // It is the index of the candidate that was added last.
	earlier *selection // It is nil in the empty set.
}

// balanceUnitsAndGPUs is the exact search for when some nodes have the CPUs and others the GPUs. It returns nil if the
// job does not fit or the search would be too long. The required nodes must come first in the list.
func (t *timeline) balanceUnitsAndGPUs(d *demand, candidates []candidate, least int) []candidate {
	required := candidates[:len(d.required)]
	optional := candidates[len(d.required):]
	given := totalsOf(required)
	maxNodes := min(len(optional), d.maxNodes-given.nodes)
	missingGPUs := max(0, d.gpusInAll-given.gpus)
	steps := len(optional) * maxNodes * missingGPUs
	if steps > maxBalanceSteps {
		return nil
	}
	t.effort += steps / 8
	best := bestSelections(optional, given.units, maxNodes, missingGPUs)
	for nodes := max(0, least-given.nodes); nodes <= maxNodes; nodes++ {
		set := best[nodes][missingGPUs]
		if set == nil || set.units < d.units {
			continue
		}
		chosen := slices.Clone(required)
		for ; set.earlier != nil; set = set.earlier {
			chosen = append(chosen, optional[set.last])
		}
		return chosen
	}
	return nil
}

// bestSelections solves a knapsack problem. Element [n][g] of its result is the set of n candidates with g GPUs that
// holds the most units, or nil if there is no such set. GPUs beyond maxGPUs count as that many.
func bestSelections(candidates []candidate, givenUnits, maxNodes, maxGPUs int) [][]*selection {
	best := make([][]*selection, maxNodes+1)
	for nodes := range best {
		best[nodes] = make([]*selection, maxGPUs+1)
	}
	best[0][0] = &selection{units: givenUnits}
	for i, c := range candidates {
		for nodes := maxNodes - 1; nodes >= 0; nodes-- { // Going down, no set gets this candidate twice.
			for gpus, smaller := range best[nodes] {
				if smaller == nil {
					continue
				}
				units := smaller.units + c.units
				larger := &best[nodes+1][min(maxGPUs, gpus+c.gpus)]
				if *larger == nil || (*larger).units < units {
					*larger = &selection{units: units, last: i, earlier: smaller}
				}
			}
		}
	}
	return best
}

// deal turns what the chosen nodes can hold into what they get, and puts them in the order of their names.
func (d *demand) deal(chosen []candidate) {
	allUnits := cmp.Or(d.units, d.mostPerNode*len(chosen))
	if len(chosen) == 1 {
		chosen[0].units = allUnits
		chosen[0].gpus = d.gpusInAll
		return
	}
	if !d.spreadsEvenly && d.units > 0 {
		// Each node is filled in turn, but leaves a unit for each of those after it.
		left := d.units
		for i := range chosen {
			nodesAfter := len(chosen) - 1 - i
			chosen[i].units = min(chosen[i].units, left-nodesAfter)
			left -= chosen[i].units
		}
	}
	slices.SortFunc(chosen, func(a, b candidate) int { return cmp.Compare(a.node, b.node) })
	units := make([]int, len(chosen))
	gpus := make([]int, len(chosen))
	for i, c := range chosen {
		units[i] = c.units
		gpus[i] = c.gpus
	}
	units = arith.Spread(allUnits, units)
	gpus = arith.Spread(d.gpusInAll, gpus)
	for i := range chosen {
		chosen[i].units = units[i]
		chosen[i].gpus = gpus[i]
	}
}
