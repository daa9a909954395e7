package sched

import (
	"cmp"
	"slices"
)

// chooseNodes picks the fewest of the spots, and at least `least`, that hold the job. It reorders them.
func (t *timeline) chooseNodes(d *demand, spots []spot, least int) []spot {
	if len(spots) < least || !d.covers(tallyOf(spots)) {
		return nil
	}
	t.effort += 4 * len(spots)
	slices.SortFunc(spots, func(a, b spot) int {
		return cmp.Or(flag(b.required)-flag(a.required), b.units-a.units, b.pooled-a.pooled, prefer(a, b))
	})
	n := d.enough(spots, least)
	if n == 0 && d.pooledGPUs > 0 && d.units > 0 {
		slices.SortStableFunc(spots[len(d.required):], func(a, b spot) int { return b.pooled - a.pooled })
		n = d.enough(spots, least)
		if n == 0 {
			return t.balance(d, spots, least)
		}
	}
	if n == 0 {
		return nil
	}
	required := len(d.required)
	if d.even && n > required {
		// If enough nodes can take an equal part, the fullest of those will do.
		able := slices.DeleteFunc(slices.Clone(spots), func(s spot) bool {
			return !s.required && (s.units < ceilDiv(d.units, n) || s.pooled < ceilDiv(d.pooledGPUs, n))
		})
		slices.SortFunc(able[required:], prefer)
		if len(able) >= n && d.covers(tallyOf(able[:n])) {
			return able[:n]
		}
	}
	// The last node takes only what is left over, so the fullest that can will do.
	if last := &spots[n-1]; !last.required {
		others := tallyOf(spots[:n-1])
		for _, s := range spots[n:] {
			if others.units+s.units >= d.units && others.pooled+s.pooled >= d.pooledGPUs && prefer(s, *last) < 0 {
				*last = s
			}
		}
	}
	return spots[:n]
}

// enough is how many of the first spots it takes to hold the job, or 0 if that is too many.
func (d *demand) enough(spots []spot, least int) int {
	var have tally
	for _, s := range spots[:min(len(spots), d.maxNodes)] {
		have.add(s)
		if have.nodes >= least && d.covers(have) {
			return have.nodes
		}
	}
	return 0
}

// maxBalance bounds the steps of balance, which is enough for 64 GPUs on 16 of 1,000 nodes.
const maxBalance = 1 << 20

// balance is the exact search for when some nodes have the CPUs and others the GPUs.
// For each count of nodes and of GPUs, it keeps the choice that holds the most units.
func (t *timeline) balance(d *demand, spots []spot, least int) []spot {
	type choice struct {
		units, spot int
		rest        *choice
	}
	required, free := spots[:len(d.required)], spots[len(d.required):]
	have := tallyOf(required)
	nodes := min(len(free), d.maxNodes-have.nodes)
	gpus := max(0, d.pooledGPUs-have.pooled)
	if len(free)*nodes*gpus > maxBalance {
		return nil
	}
	t.effort += len(free) * nodes * gpus / 8
	best := make([][]*choice, nodes+1)
	for k := range best {
		best[k] = make([]*choice, gpus+1)
	}
	best[0][0] = &choice{units: have.units}
	for i, s := range free {
		for k := nodes - 1; k >= 0; k-- {
			for g, from := range best[k] {
				if to := &best[k+1][min(gpus, g+s.pooled)]; from != nil && (*to == nil || (*to).units < from.units+s.units) {
					*to = &choice{from.units + s.units, i, from}
				}
			}
		}
	}
	for k := max(0, least-have.nodes); k <= nodes; k++ {
		if c := best[k][gpus]; c != nil && c.units >= d.units {
			chosen := slices.Clone(required)
			for ; c.rest != nil; c = c.rest {
				chosen = append(chosen, free[c.spot])
			}
			return chosen
		}
	}
	return nil
}

// deal turns what the chosen nodes can hold into what they get, and puts them in the order of their names.
func (d *demand) deal(chosen []spot) {
	if len(chosen) == 1 {
		chosen[0].units, chosen[0].pooled = cmp.Or(d.units, d.most), d.pooledGPUs
		return
	}
	if !d.even && d.units > 0 {
		left := d.units
		for i := range chosen {
			chosen[i].units = min(chosen[i].units, left-(len(chosen)-1-i))
			left -= chosen[i].units
		}
	}
	slices.SortFunc(chosen, func(a, b spot) int { return a.node - b.node })
	units := make([]int, len(chosen))
	pooled := make([]int, len(chosen))
	for i, s := range chosen {
		units[i] = s.units
		pooled[i] = s.pooled
	}
	units, pooled = spread(cmp.Or(d.units, d.most*len(chosen)), units), spread(d.pooledGPUs, pooled)
	for i := range chosen {
		chosen[i].units, chosen[i].pooled = units[i], pooled[i]
	}
}
