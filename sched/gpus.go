package sched

// This file decides which of a node's GPUs a job accepts, and which of those it gets.
// A GPU is named by its index on the node. The vector "free" says how much is left of each of the node's pools, and
// each GPU has a pool of its own, whose size is its memory.

import (
	"cmp"
	"slices"

	"skerry/job"
)

// acceptsGPU reports whether a GPU is of the job's type, and has the memory that the job requires of a whole GPU.
func (d *demand) acceptsGPU(n *node, gpu int) bool {
	ofType := d.gpuModels == nil || d.gpuModels[n.gpus[gpu].model]
	return ofType && int64(n.Hardware.GPUs[gpu].Memory) >= d.leastGPUMemory
}

// usableGPUs counts the GPUs that the job accepts and that are wholly free.
func (d *demand) usableGPUs(n *node, free vector) (count int) {
	for gpu := range n.gpus {
		if n.isWholeIn(free, gpu) && d.acceptsGPU(n, gpu) {
			count++
		}
	}
	return count
}

// shareableMemory is how much of one GPU's memory is free for the job.
func (d *demand) shareableMemory(n *node, gpu int, free vector) int64 {
	if !n.Hardware.GPUs[gpu].Shareable() || !d.acceptsGPU(n, gpu) {
		return 0
	}
	return free[job.FirstGPUPool+gpu]
}

// largestGPUShare is the most memory that is free for the job on any one GPU.
func (d *demand) largestGPUShare(n *node, free vector) (largest int64) {
	for gpu := range n.gpus {
		largest = max(largest, d.shareableMemory(n, gpu, free))
	}
	return largest
}

// gpuPreference tells which of a node's GPUs to take before others.
type gpuPreference func(gpu int) bool

// pickGPUs returns the sorted indexes of the GPUs that a job gets: count whole ones, or the one that it shares.
// The caller has checked that they are free.
func (d *demand) pickGPUs(n *node, free vector, count int, preferred gpuPreference) []int {
	switch {
	case d.gpuShare > 0:
		return []int{d.pickSharedGPU(n, free, preferred)}
	case count > 0:
		return d.pickWholeGPUs(n, free, count, preferred)
	}
	return nil
}

// pickWholeGPUs takes the preferred GPUs first, and otherwise takes them from as few NUMA domains as it can.
func (d *demand) pickWholeGPUs(n *node, free vector, count int, preferred gpuPreference) []int {
	var usable []int
	usableInDomain := map[int]int{}
	for gpu := range n.gpus {
		if n.isWholeIn(free, gpu) && d.acceptsGPU(n, gpu) {
			usable = append(usable, gpu)
			usableInDomain[n.Hardware.GPUs[gpu].NUMA]++
		}
	}
	slices.SortStableFunc(usable, func(a, b int) int {
		domainA := n.Hardware.GPUs[a].NUMA
		domainB := n.Hardware.GPUs[b].NUMA
		return cmp.Or(
			trueFirst(preferred(a), preferred(b)),
			bestFitFirst(usableInDomain[domainA], usableInDomain[domainB], count),
			cmp.Compare(domainA, domainB),
		)
	})
	picked := usable[:count]
	slices.Sort(picked)
	return picked
}

// pickSharedGPU takes a preferred GPU first. Otherwise it takes the fullest of those that are already shared,
// so that whole GPUs stay whole.
func (d *demand) pickSharedGPU(n *node, free vector, preferred gpuPreference) int {
	var usable []int
	for gpu := range n.gpus {
		if d.shareableMemory(n, gpu, free) >= d.gpuShare {
			usable = append(usable, gpu)
		}
	}
	return slices.MinFunc(usable, func(a, b int) int {
		return cmp.Or(
			trueFirst(preferred(a), preferred(b)),
			falseFirst(n.isWholeIn(free, a), n.isWholeIn(free, b)),
			cmp.Compare(free[job.FirstGPUPool+a], free[job.FirstGPUPool+b]),
		)
	})
}

// bestFitFirst compares two amounts for a sort: the smallest that is enough comes first, and failing that the largest.
func bestFitFirst(a, b, wanted int) int {
	if a >= wanted && b >= wanted {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}
