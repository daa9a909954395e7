package sched

import (
	"cmp"
	"iter"
	"slices"
)

// spot is a node with the units and pooled GPUs that it can hold or, once dealt, that it gets.
type spot struct {
	node, units, pooled int
	island, leaf        int
	required            bool
	// What makes one node a better choice than another.
	cost, gpus, cpus int // gpus and cpus are what it has free.
	idle             bool
}

// prefer orders nodes so that jobs pack, and GPUs are not stranded.
func prefer(a, b spot) int {
	return cmp.Or(a.cost-b.cost, a.gpus-b.gpus, flag(a.idle)-flag(b.idle), a.cpus-b.cpus, a.node-b.node)
}

// place chooses nodes for a job and deals its tasks to them, in the order of the nodes' names.
// It returns nil if the job does not fit in the view.
func (t *timeline) place(d *demand, v *view) []spot {
	spots := t.search(d, v)
	if spots == nil && d.keeps && !d.keepsTested {
		// CPUs are kept for GPUs only from jobs that can do without them.
		d.keepsTested = true
		d.keeps = t.search(d, &view{anyState: true}) != nil
		if !d.keeps {
			spots = t.search(d, v)
		}
	}
	return spots
}

func (t *timeline) search(d *demand, v *view) []spot {
	all := t.candidates(d, v)
	var chosen []spot
	if t.total.GPUs > 0 && !d.wantsGPUs() && v.cost == nil {
		plain := slices.DeleteFunc(slices.Clone(all), func(s spot) bool { return t.nodes[s.node].all.gpus != 0 && !s.required })
		if len(plain) < len(all) {
			chosen = t.chooseIsland(d, plain)
		}
	}
	if chosen == nil || d.widest && len(chosen) < d.maxNodes {
		chosen = t.chooseIsland(d, all)
	}
	if chosen != nil {
		d.deal(chosen)
	}
	return chosen
}

// runs yields the stretches of spots that share a key.
func runs(spots []spot, key func(*spot) int) iter.Seq[[]spot] {
	return func(yield func([]spot) bool) {
		for len(spots) > 0 {
			n := 1
			for n < len(spots) && key(&spots[n]) == key(&spots[0]) {
				n++
			}
			if !yield(spots[:n:n]) {
				return
			}
			spots = spots[n:]
		}
	}
}

func islandOf(s *spot) int { return s.island }
func leafOf(s *spot) int   { return s.leaf }

// tally sums what some spots can hold.
type tally struct{ nodes, units, pooled, required, cpus, cost int }

func (a *tally) add(spots ...spot) {
	for i := range spots {
		s := &spots[i]
		*a = tally{a.nodes + 1, a.units + s.units, a.pooled + s.pooled, a.required + flag(s.required), a.cpus + s.cpus, a.cost + s.cost}
	}
}

func tallyOf(spots []spot) (a tally) {
	a.add(spots...)
	return a
}

// covers is necessary for a fit. It is also enough, if the nodes are not too many.
func (d *demand) covers(a tally) bool {
	return a.nodes >= d.minNodes && a.units >= d.units && a.pooled >= d.pooledGPUs && a.required == len(d.required)
}

// chooseIsland tries every island, and prefers the fewest switches and then the tightest island.
func (t *timeline) chooseIsland(d *demand, all []spot) []spot {
	if d.minNodes == 1 && !d.widest {
		if one := d.chooseOne(all); one != nil || d.maxNodes == 1 {
			return one
		}
	}
	var best []spot
	var bestKey [4]int
	try := func(spots []spot, spans bool) {
		have := tallyOf(spots)
		if !d.covers(have) {
			return
		}
		chosen, switches := t.chooseSwitches(d, spots)
		key := [4]int{-len(chosen) * flag(d.widest), tallyOf(chosen).cost + many*many*flag(spans), switches, have.cpus}
		if chosen != nil && (best == nil || slices.Compare(key[:], bestKey[:]) < 0) {
			best = chosen
			bestKey = key
		}
	}
	for island := range runs(all, islandOf) {
		try(island, false)
	}
	if d.SpanIslands && (best == nil || d.widest) {
		try(all, true)
	}
	return best
}

// chooseOne finds the best node that holds the whole job. Of idle nodes it
// takes one in the tightest island and switch, so that the roomy ones stay whole.
func (d *demand) chooseOne(all []spot) []spot {
	var best *spot
	var bestKey [6]int
	for island := range runs(all, islandOf) {
		inIsland := tallyOf(island).cpus
		for leaf := range runs(island, leafOf) {
			inLeaf := tallyOf(leaf).cpus
			for i := range leaf {
				s := &leaf[i]
				if s.units < d.units || s.pooled < d.pooledGPUs || !s.required && len(d.required) > 0 {
					continue
				}
				key := [6]int{s.cost, s.gpus, inIsland * flag(s.idle), s.cpus, inIsland, inLeaf}
				if best == nil || slices.Compare(key[:], bestKey[:]) < 0 {
					best = s
					bestKey = key
				}
			}
		}
	}
	if best == nil {
		return nil
	}
	return []spot{*best}
}

// maxSwitchSets bounds the search for a set of switches that meets --switches.
const maxSwitchSets = 512

// chooseSwitches picks nodes under as few leaf switches as it can.
func (t *timeline) chooseSwitches(d *demand, spots []spot) (chosen []spot, switches int) {
	type leaf struct {
		spots []spot
		tally
	}
	var leaves []leaf
	for spots := range runs(spots, leafOf) {
		leaves = append(leaves, leaf{spots, tallyOf(spots)})
	}
	slices.SortStableFunc(leaves, func(a, b leaf) int {
		return cmp.Or(b.required-a.required, b.pooled-a.pooled, b.units-a.units, b.nodes-a.nodes, b.cpus-a.cpus)
	})
	least := d.minNodes
	if d.widest {
		least = 0
		for _, l := range leaves[:min(len(leaves), d.switches)] {
			least = min(d.maxNodes, least+l.nodes)
		}
		least = max(least, d.minNodes)
	}
	// Take the roomiest switches, and finish with the tightest that completes the job.
	var under []spot
	var have tally
	possible := false // It is known to fit, given every switch.
	for used := 0; used < min(len(leaves), d.switches); used++ {
		var last []leaf
		for _, l := range leaves[used:] {
			with := tally{nodes: have.nodes + l.nodes, units: have.units + l.units, pooled: have.pooled + l.pooled, required: have.required + l.required}
			if with.nodes >= least && d.covers(with) {
				last = append(last, l)
			}
		}
		slices.SortStableFunc(last, func(a, b leaf) int { return a.cpus - b.cpus })
		for _, l := range last {
			chosen = t.chooseNodes(d, slices.Concat(under, l.spots), least)
			if chosen != nil {
				return chosen, used + 1
			}
		}
		if len(last) > 0 && !possible {
			possible = t.chooseNodes(d, slices.Clone(spots), d.minNodes) != nil
			if !possible {
				return nil, 0
			}
		}
		under = append(under, leaves[used].spots...)
		have.add(leaves[used].spots...)
	}
	if d.switches >= len(leaves) {
		return nil, 0
	}
	// With nodes of unlike sizes, the roomiest switches are not always the right ones.
	for set := range subsets(len(leaves), d.switches, maxSwitchSets) {
		under = under[:0]
		for _, i := range set {
			under = append(under, leaves[i].spots...)
		}
		chosen = t.chooseNodes(d, under, d.minNodes)
		if chosen != nil {
			return chosen, d.switches
		}
	}
	return nil, 0
}
