package sched

import (
	"cmp"
	"iter"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// candidate is a node that can hold a part of a job.
type candidate struct {
	node         int
	island, leaf int
	required     bool // The job names this node.

	// units and gpus are at first the most that it can hold of size.units and of size.gpusInAll.
	// Once the job has been dealt to its nodes, they are what this one gets.
	units, gpus int

	// The rest makes one node a better choice than another.
	cost               int
	freeGPUs, freeCPUs int
	idle               bool
	// lastResort is set for a workstation that the job does not name.
	lastResort bool
}

// fullestFirst compares candidates for a sort, so that jobs pack and GPUs are not left without CPUs.
func fullestFirst(a, b candidate) int {
	return cmp.Or(
		falseFirst(a.lastResort, b.lastResort),
		cmp.Compare(a.cost, b.cost),
		cmp.Compare(a.freeGPUs, b.freeGPUs),
		falseFirst(a.idle, b.idle),
		cmp.Compare(a.freeCPUs, b.freeCPUs),
		cmp.Compare(a.node, b.node),
	)
}

// candidates lists the nodes that can hold a part of a job, grouped by island and leaf switch.
// The list lasts until the next call.
func (t *timeline) candidates(d *demand, w *window) []candidate {
	t.candidateBuffer = t.candidateBuffer[:0]
	for _, node := range d.eligible {
		if c := t.candidateOn(d, node, w); c.units > 0 {
			t.candidateBuffer = append(t.candidateBuffer, c)
		}
	}
	return t.candidateBuffer
}

// candidateOn works out what a node can hold of a job in a window. If that is nothing, it returns the zero value.
func (t *timeline) candidateOn(d *demand, node int, w *window) candidate {
	t.effort++
	if w.free != nil && w.free.of(node).cpus() <= 0 {
		return candidate{}
	}
	o, ok := t.offerOf(d, node, w, false)
	if !ok {
		return candidate{}
	}
	units, gpus := t.mostThatFits(d, node, &o)
	if units == 0 {
		return candidate{}
	}
	n := &t.nodes[node]
	c := candidate{
		node:     node,
		island:   n.island,
		leaf:     n.leaf,
		required: d.requires(node),
		units:    units,
		gpus:     gpus,
		freeGPUs: n.wholeGPUs(o.free),
		freeCPUs: o.free.cpus(),
		idle:     o.free[job.CPUPool] == n.full[job.CPUPool],
	}
	// A job that others were stopped for takes their nodes, whatever those are.
	c.lastResort = n.Workstation && !c.required && d.cost == nil
	if w.cost != nil {
		c.cost = w.cost(node)
	}
	return c
}

// mostThatFits is how many units, and how many GPUs of --gpus, an offer can hold. The two do not compete,
// because an alloc's CPUs are the larger of what its tasks and its GPUs need.
func (c *Cluster) mostThatFits(d *demand, node int, o *offer) (units, gpus int) {
	n := &c.nodes[node]
	fits := func(units, gpus int) bool {
		wholeGPUs := d.wholeGPUsFor(units, gpus)
		_, ok := d.takeCPUs(n, o, c.cpusFor(d, n, units, wholeGPUs), wholeGPUs, nil)
		return ok
	}
	least := d.leastPerNode
	most := d.mostPerNode
	if fixed := d.required[node]; fixed > 0 {
		least = fixed
		most = fixed
	}
	if !d.Overcommit {
		most = min(most, o.free.cpus()/(d.tasksPerUnit*d.cpusPerTask()))
	}
	leastGPUs := min(1, d.gpusInAll)
	units = arith.Largest(least, most, func(units int) bool { return fits(units, leastGPUs) })
	if units == 0 || d.gpusInAll == 0 {
		return units, 0
	}
	gpus = arith.Largest(1, min(d.gpusInAll, maxGPUs), func(gpus int) bool { return fits(least, gpus) })
	return units, gpus
}

// totals is the sums over some candidates.
type totals struct {
	nodes, required int
	units, gpus     int
	freeCPUs, cost  int
}

func totalsOf(candidates []candidate) (sum totals) {
	for i := range candidates {
		sum.add(&candidates[i])
	}
	return sum
}

// add counts a candidate in. The zero candidate counts for nothing.
func (sum *totals) add(c *candidate) {
	if c.units > 0 {
		sum.nodes++
	}
	if c.required {
		sum.required++
	}
	sum.units += c.units
	sum.gpus += c.gpus
	sum.freeCPUs += c.freeCPUs
	sum.cost += c.cost
}

// remove undoes add.
func (sum *totals) remove(c *candidate) {
	if c.units > 0 {
		sum.nodes--
	}
	if c.required {
		sum.required--
	}
	sum.units -= c.units
	sum.gpus -= c.gpus
	sum.freeCPUs -= c.freeCPUs
	sum.cost -= c.cost
}

func (sum totals) plus(other totals) totals {
	return totals{
		nodes:    sum.nodes + other.nodes,
		required: sum.required + other.required,
		units:    sum.units + other.units,
		gpus:     sum.gpus + other.gpus,
		freeCPUs: sum.freeCPUs + other.freeCPUs,
		cost:     sum.cost + other.cost,
	}
}

// isCoveredBy must hold of any nodes that the job fits on. It is also enough, unless they are too many for the job.
func (d *demand) isCoveredBy(sum totals) bool {
	return sum.nodes >= d.minNodes && sum.units >= d.units && sum.gpus >= d.gpusInAll &&
		sum.required == len(d.required)
}

// byIsland yields the candidates of each island in turn.
func byIsland(candidates []candidate) iter.Seq[[]candidate] {
	return groups(candidates, func(c *candidate) int { return c.island })
}

// byLeaf yields the candidates under each leaf switch in turn.
func byLeaf(candidates []candidate) iter.Seq[[]candidate] {
	return groups(candidates, func(c *candidate) int { return c.leaf })
}

// groups yields the stretches of a list whose elements have the same key.
func groups[T any](list []T, key func(*T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := list; len(rest) > 0; {
			size := 1
			for size < len(rest) && key(&rest[size]) == key(&rest[0]) {
				size++
			}
			if !yield(rest[:size:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}
