package sched

// This file works out what a job takes of one node, given how many of its units and GPUs go there.

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// maxDefaultCPUsPerGPU is the most that a GPU job gets for each GPU if it names no CPUs.
const maxDefaultCPUsPerGPU = 8

// wholeGPUsFor is the whole GPUs that a node needs for some units and for its part of --gpus.
func (d *demand) wholeGPUsFor(units, ofGPUsInAll int) int {
	return max(d.gpusPerNode, units*d.gpusPerUnit, ofGPUsInAll)
}

func (d *demand) cpusPerTask() int { return max(1, d.CPUsPerTask) }

func (d *demand) namesCPUs() bool { return d.CPUsPerTask+d.CPUsPerGPU+d.MinCPUs > 0 }

// cpusFor is the CPUs that some units and whole GPUs cannot do without.
func (c *Cluster) cpusFor(d *demand, n *node, units, gpus int) int {
	tasks := units * d.tasksPerUnit
	if d.Overcommit {
		tasks = 1
	}
	perGPU := d.CPUsPerGPU
	if gpus > 0 && !d.namesCPUs() {
		perGPU = min(c.policy.CPUsPerGPU, n.full.cpus()/max(1, len(n.gpus)))
	}
	return max(tasks*d.cpusPerTask(), d.MinCPUs, gpus*perGPU)
}

// namedMemory is what the job's own options ask for on a node, or 0 if they name no size.
func (d *demand) namedMemory(cpus, gpus int) job.Bytes {
	return d.MemPerNode + arith.Times(d.MemPerCPU, cpus) + arith.Times(d.MemPerGPU, gpus)
}

// memoryFor is the memory that a job gets on a node. It may book more CPUs than it uses, to keep cores whole.
func (d *demand) memoryFor(n *node, usedCPUs, bookedCPUs, gpus int) job.Bytes {
	switch {
	case d.MemPerNode+d.MemPerCPU+d.MemPerGPU > 0:
		return d.namedMemory(usedCPUs, gpus)
	case d.AllMemory:
		return n.wholeMemory()
	}
	return d.partition.defaultMemory(n, bookedCPUs)
}

// cpuChoice is the CPUs that a job books on a node, and the memory that goes with them.
type cpuChoice struct {
	count  int
	ids    []int // It is nil unless the count depends on which they are.
	memory job.Bytes
}

// takeCPUs works out what a job books in order to use some CPUs and whole GPUs, and reports whether the offer has that.
// near is the GPUs' indexes, once they are known.
func (d *demand) takeCPUs(n *node, o *offer, cpus, gpus int, near []int) (choice cpuChoice, ok bool) {
	if cpus > o.free.cpus() || gpus > o.wholeGPUs {
		return cpuChoice{}, false
	}
	choice.count = cpus
	if rule := d.coreRuleOn(n); rule.needsCPUIDs() {
		choice.ids = n.pickCPUs(o.takenCPUs, rule, cpus, near)
		if choice.ids == nil {
			return cpuChoice{}, false
		}
		choice.count = len(choice.ids)
	}
	choice.memory = d.memoryFor(n, cpus, choice.count, gpus)
	leavesKeptCPUs := choice.count <= o.maxCPUs+gpus*n.cpusKeptPerGPU
	return choice, choice.count <= o.free.cpus() && choice.memory <= o.free.memory() && leavesKeptCPUs
}

// defaultCPUs is what a job that names no CPUs is to get for the cards that it takes. A share gets its fraction of a
// whole card's, rounded down.
func (c *Cluster) defaultCPUs(d *demand, n *node, gpus []int) int {
	halfOfNodePerGPU := n.full.cpus() / (2 * len(n.gpus))
	perGPU := min(maxDefaultCPUsPerGPU, max(1, n.cpusKeptPerGPU, halfOfNodePerGPU))
	if c.policy.CPUsPerGPU > 0 {
		perGPU = min(c.policy.CPUsPerGPU, n.full.cpus()/len(n.gpus))
	}
	perGPU = min(perGPU, cmp.Or(d.maxCPUsPerGPU, many))
	if d.gpuShare > 0 {
		return int(float64(perGPU) * float64(d.gpuShare) / float64(n.full[job.FirstGPUPool+gpus[0]]))
	}
	return perGPU * len(gpus)
}

// withDefaultCPUs raises the CPUs of a job that takes GPUs and names no CPUs, as far as the offer allows and the other
// GPUs keep theirs. gpus counts the whole ones, and near has the indexes of all.
func (c *Cluster) withDefaultCPUs(d *demand, n *node, o offer, cpus, gpus int, near []int) int {
	if len(near) == 0 || d.minimal || d.namesCPUs() {
		return cpus
	}
	unkept := n.unkeptCPUs(o.free)
	if d.gpuShare > 0 && n.isWholeIn(o.free, near[0]) { // The card is idle no longer.
		unkept += n.cpusKeptPerGPU
	}
	o.maxCPUs = min(o.maxCPUs, max(0, unkept))
	raised := arith.Largest(cpus, c.defaultCPUs(d, n, near), func(cpus int) bool {
		_, ok := d.takeCPUs(n, &o, cpus, gpus, near)
		return ok
	})
	return max(cpus, raised)
}

// allocOf spells out a job's part of one node, both as the job is told of it and as a vector to book.
// The CPUs' ids are left out unless they are wanted or needed.
func (t *timeline) allocOf(
	d *demand, at candidate, o offer, preferred gpuPreference, wantCPUIDs bool,
) (alloc job.NodeAlloc, use vector, ok bool) {
	n := &t.nodes[at.node]
	wholeGPUs := d.wholeGPUsFor(at.units, at.gpus)
	gpus := d.pickGPUs(n, o.free, wholeGPUs, preferred)
	cpus := t.withDefaultCPUs(d, n, o, t.cpusFor(d, n, at.units, wholeGPUs), wholeGPUs, gpus)
	choice, ok := d.takeCPUs(n, &o, cpus, wholeGPUs, gpus)
	if !ok && len(gpus) > 0 { // Whole cores or domains near the GPUs can come to more than those elsewhere.
		choice, ok = d.takeCPUs(n, &o, cpus, wholeGPUs, nil)
	}
	if !ok {
		return job.NodeAlloc{}, nil, false
	}
	if choice.ids == nil && wantCPUIDs {
		choice.ids = n.pickCPUs(o.takenCPUs, coreRule{}, cpus, gpus)
		if choice.ids == nil {
			return job.NodeAlloc{}, nil, false
		}
	}
	use = t.vectorOf(d, n, choice, gpus)
	alloc = d.describe(n, at.units, choice.ids, use)

	switch d.Exclusive {
	case job.ExclusiveNode:
		asked := alloc
		n.widenToWholeNode(use, o.free)
		alloc = d.describe(n, at.units, n.pickCPUs(nil, coreRule{}, use.cpus(), nil), use)
		alloc.Asked = &asked
	case job.ExclusiveNUMA:
		asked := cpuChoice{ids: d.pickWithinDomains(n, choice.ids, cpus, gpus)}
		asked.memory = d.memoryFor(n, cpus, len(asked.ids), wholeGPUs)
		alloc.Asked = new(d.describe(n, at.units, asked.ids, t.vectorOf(d, n, asked, gpus)))
	}
	alloc.Pools = n.poolAllocs(use)
	return alloc, use, true
}

// vectorOf is what a job books on a node with these CPUs and GPUs.
func (t *timeline) vectorOf(d *demand, n *node, cpus cpuChoice, gpus []int) vector {
	use := t.newVector(n)
	use[job.CPUPool] = int64(cpus.count)
	use[job.MemoryPool] = int64(cpus.memory)
	for _, gpu := range gpus {
		use[job.FirstGPUPool+gpu] = d.takenOfGPU(n, gpu)
	}
	for _, q := range d.perNode {
		if q.Resource != job.GPUMemory {
			use[job.FindPool(n.pools, q.Resource)] = q.Amount
		}
	}
	return use
}

// widenToWholeNode raises a vector to what --exclusive books: all CPUs, all the memory on offer, and every pool of
// devices that is on offer in full.
func (n *node) widenToWholeNode(use, offered vector) {
	for pool, size := range n.full {
		if pool < job.FirstGPUPool || offered[pool] >= size {
			use[pool] = size
		}
	}
	use[job.MemoryPool] = offered[job.MemoryPool]
}

// pickWithinDomains picks, from the whole NUMA domains that a job has booked, the CPUs that it asked for.
func (d *demand) pickWithinDomains(n *node, booked []int, cpus int, gpus []int) []int {
	taken := slices.Repeat([]bool{true}, n.full.cpus())
	for _, id := range booked {
		taken[id] = false
	}
	rule := d.coreRuleOn(n)
	rule.wholeDomains = false
	return n.pickCPUs(taken, rule, cpus, gpus)
}

// describe writes a vector as an alloc, without its Pools.
func (d *demand) describe(n *node, units int, cpuIDs []int, use vector) job.NodeAlloc {
	alloc := job.NodeAlloc{
		Node:   n.Name,
		Tasks:  units * d.tasksPerUnit,
		CPUs:   cpuIDs,
		Idle:   n.Hardware.ExtraThreads(cpuIDs, d.ThreadsPerCore),
		Memory: use.memory(),
	}
	for gpu := range n.gpus {
		if use[job.FirstGPUPool+gpu] > 0 {
			alloc.GPUs = append(alloc.GPUs, gpu)
		}
	}
	return alloc
}

// poolAllocs lists what a vector takes of the pools beyond CPUs and memory.
func (n *node) poolAllocs(use vector) (allocs []job.PoolAlloc) {
	for pool := job.FirstGPUPool; pool < len(use); pool++ {
		if use[pool] > 0 {
			allocs = append(allocs, job.PoolAlloc{Pool: n.pools[pool], Amount: use[pool]})
		}
	}
	return allocs
}
