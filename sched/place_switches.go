package sched

import (
	"cmp"
	"slices"

	"skerry/sched/internal/arith"
)

// maxSwitchSets bounds the search for a set of switches that meets --switches.
const maxSwitchSets = 512

// leafSwitch is the candidates under one leaf switch, with their sums.
type leafSwitch struct {
	candidates []candidate
	totals
}

// leavesOf groups candidates by leaf switch. Those with required nodes come first, and then those that hold the most.
func leavesOf(candidates []candidate) (leaves []leafSwitch) {
	for under := range byLeaf(candidates) {
		leaves = append(leaves, leafSwitch{under, totalsOf(under)})
	}
	slices.SortStableFunc(leaves, func(a, b leafSwitch) int {
		return cmp.Or(
			cmp.Compare(b.required, a.required),
			cmp.Compare(b.gpus, a.gpus),
			cmp.Compare(b.units, a.units),
			cmp.Compare(b.nodes, a.nodes),
			cmp.Compare(b.freeCPUs, a.freeCPUs),
		)
	})
	return leaves
}

// chooseSwitches picks nodes under as few leaf switches as it can, and says how many those are. It returns nil if the
// job does not fit. It takes the largest switches in turn, and finishes with the fullest one that completes the job.
func (t *timeline) chooseSwitches(d *demand, candidates []candidate) (chosen []candidate, switches int) {
	leaves := leavesOf(candidates)
	allowed := min(len(leaves), d.maxSwitches)
	leastNodes := d.leastNodesUnder(leaves[:allowed])
	var taken leafSwitch
	knownToFit := false
	for used := range allowed {
		finishers := d.finishers(taken.totals, leaves[used:], leastNodes)
		for _, last := range finishers {
			chosen = t.chooseNodes(d, slices.Concat(taken.candidates, last.candidates), leastNodes)
			if chosen != nil {
				return chosen, used + 1
			}
		}
		// The sums were enough and the nodes were not, so see once whether more switches can help at all.
		if len(finishers) > 0 && !knownToFit {
			knownToFit = t.chooseNodes(d, slices.Clone(candidates), d.minNodes) != nil
			if !knownToFit {
				return nil, 0
			}
		}
		taken.candidates = append(taken.candidates, leaves[used].candidates...)
		taken.totals = taken.plus(leaves[used].totals)
	}
	if d.maxSwitches >= len(leaves) {
		return nil, 0
	}
	return t.trySwitchSets(d, leaves), d.maxSwitches
}

// leastNodesUnder is how many nodes the job is to get, at least, if it may use these switches.
func (d *demand) leastNodesUnder(leaves []leafSwitch) int {
	if !d.wantsMostNodes {
		return d.minNodes
	}
	nodes := 0
	for _, leaf := range leaves {
		nodes += leaf.nodes
	}
	return max(d.minNodes, min(d.maxNodes, nodes))
}

// finishers lists the switches each of which would complete the job by the sums, the fullest first.
func (d *demand) finishers(taken totals, leaves []leafSwitch, leastNodes int) (found []leafSwitch) {
	for _, leaf := range leaves {
		if sum := taken.plus(leaf.totals); sum.nodes >= leastNodes && d.isCoveredBy(sum) {
			found = append(found, leaf)
		}
	}
	slices.SortStableFunc(found, func(a, b leafSwitch) int { return cmp.Compare(a.freeCPUs, b.freeCPUs) })
	return found
}

// trySwitchSets tries sets of as many switches as --switches allows. With nodes of unlike sizes, the largest switches
// are not always the right ones.
func (t *timeline) trySwitchSets(d *demand, leaves []leafSwitch) []candidate {
	var under []candidate
	for set := range arith.Subsets(len(leaves), d.maxSwitches, maxSwitchSets) {
		under = under[:0]
		for _, i := range set {
			under = append(under, leaves[i].candidates...)
		}
		if chosen := t.chooseNodes(d, under, d.minNodes); chosen != nil {
			return chosen
		}
	}
	return nil
}
