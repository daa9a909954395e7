package sched

import (
	"slices"

	"skerry/job"
	"skerry/topology"
)

// maxGPUs is how many of a node's GPUs can be booked. Fair share is charged by the cluster's count of GPUs, so a
// change here needs a new format.
const maxGPUs = 64

// Node is a machine as the scheduler is told of it.
type Node struct {
	Name     string
	Island   string // It is empty for the island of unlisted nodes.
	Switch   int    // Leaf switches are numbered within their island.
	Hardware topology.Hardware
	Features []string
	// RunsContainers says that it may be given jobs with an image.
	RunsContainers bool
	// Workstation says that it gets only what the other nodes have no room for.
	Workstation bool
	// Unavailable says why it takes no new work, such as "drained: bad disk". It still
	// counts when judging whether a request can ever run.
	Unavailable string
	// OffGPUs lists the current indexes of the GPUs that are out of service.
	OffGPUs []int
	// GPUStates says how the GPUs are just now, by their indexes. It is empty if there is nothing to say of any.
	GPUStates []GPUState
	// HeldMemory is in files that belong to no running job. It has no bearing on whether a request can ever run.
	HeldMemory job.Bytes
}

// GPUState is what keeps jobs from a card for the time being. It has no bearing on whether a request can ever run.
type GPUState struct {
	// OutsideMemory is in use by processes that belong to no job. Shares get only the rest of the card, and a job for
	// whole cards takes others first.
	OutsideMemory job.Bytes
	// Unread says that the card's memory cannot be read by process, so it takes no new shares.
	Unread bool
}

// node is a Node with what follows from it.
type node struct {
	Node
	island, leaf int // Both are numbered across the cluster.
	reservations calendar

	pools []job.Pool
	full  vector // It has the size of each pool.

	gpus           []gpu
	cpusKeptPerGPU int // Jobs without GPUs leave this many CPUs for each idle GPU.

	domains []numaDomain
	sockets int
	hasSMT  bool // Some core has several CPUs.
}

// gpu is what the scheduler knows of a card, besides its pool.
type gpu struct {
	GPUState
	model     int // It is an index into Cluster.gpuModels.
	rank      int // It is 0 for the cluster's smallest cards, and rises with the size.
	inService bool
}

// indexNode fills a node in from its Node, and adds it to the cluster's totals.
func (c *Cluster) indexNode(n *node) {
	hardware := &n.Hardware
	hardware.GPUs = hardware.GPUs[:min(len(hardware.GPUs), maxGPUs)]
	n.island, _ = slices.BinarySearchFunc(c.islands, n.Island, topology.CompareNames)
	n.pools = job.PoolsOf(hardware)
	n.full = sizesOf(n.pools)
	n.indexCPUs()
	for i, card := range hardware.GPUs {
		c.largestGPU = max(c.largestGPU, card.Memory)
		n.gpus = append(n.gpus, gpu{model: c.indexGPUModel(card), inService: !slices.Contains(n.OffGPUs, i)})
	}
	for i, state := range n.GPUStates[:min(len(n.GPUStates), len(n.gpus))] {
		n.gpus[i].GPUState = state
	}
	n.cpusKeptPerGPU = c.policy.cpusKeptPerGPU(hardware)
	if len(hardware.CPUs) == 0 {
		return
	}
	offered := job.Amount{Nodes: 1, CPUs: len(hardware.CPUs), GPUs: len(hardware.GPUs), Memory: hardware.Memory}
	for _, device := range hardware.Counted {
		offered.Others = offered.Others.Plus(job.Quantity{Resource: job.CountedResource(device), Amount: device.Count})
	}
	c.total = c.total.Plus(offered)
	c.hasWorkstations = c.hasWorkstations || n.Workstation
	c.degraded = c.degraded || n.Unavailable != "" || n.hasGPUOutOfService() || len(n.GPUStates) > 0
	if n.HeldMemory > 0 {
		c.hasHeldMemory = true
		c.degraded = true
	}
}

func (c *Cluster) indexGPUModel(card topology.GPU) int {
	model := slices.IndexFunc(c.gpuModels, func(known topology.GPU) bool { return known.Model == card.Model })
	if model >= 0 {
		return model
	}
	c.gpuModels = append(c.gpuModels, card)
	return len(c.gpuModels) - 1
}

// cpusKeptPerGPU is two if that is at most half of the node, and up to four if that is at most a quarter,
// unless the settings give a number.
func (p *Policy) cpusKeptPerGPU(hardware *topology.Hardware) int {
	if p.CPUsKeptPerGPU != nil {
		return *p.CPUsKeptPerGPU
	}
	if len(hardware.GPUs) == 0 {
		return 0
	}
	cpusPerGPU := len(hardware.CPUs) / len(hardware.GPUs)
	return max(min(2, cpusPerGPU/2), min(4, cpusPerGPU/4))
}

func (n *node) hasGPUOutOfService() bool {
	return slices.ContainsFunc(n.gpus, func(g gpu) bool { return !g.inService })
}

// isWholeIn reports whether a vector has all of one GPU.
func (n *node) isWholeIn(v vector, gpu int) bool {
	return v[job.FirstGPUPool+gpu] >= n.full[job.FirstGPUPool+gpu]
}

// wholeGPUs counts the GPUs that a vector has all of.
func (n *node) wholeGPUs(v vector) (count int) {
	for gpu := range n.gpus {
		if n.isWholeIn(v, gpu) {
			count++
		}
	}
	return count
}

// hasSomeGPU reports whether a vector has any part of any GPU.
func (n *node) hasSomeGPU(v vector) bool {
	return slices.ContainsFunc(v.devices()[:len(n.gpus)], func(amount int64) bool { return amount > 0 })
}

// dropGPUsOutOfService takes them out of a vector.
func (n *node) dropGPUsOutOfService(v vector) {
	for i, gpu := range n.gpus {
		if !gpu.inService {
			v[job.FirstGPUPool+i] = 0
		}
	}
}

// unkeptCPUs is how many of some free CPUs are not kept for the idle GPUs beside them. It may be negative.
func (n *node) unkeptCPUs(free vector) int {
	cpus := free.cpus()
	for i, gpu := range n.gpus {
		if gpu.inService && n.isWholeIn(free, i) {
			cpus -= n.cpusKeptPerGPU
		}
	}
	return cpus
}
