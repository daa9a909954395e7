package job

import "slices"

// Allocation is what a job was granted: an alloc for each node, in the order of the nodes' names.
// The job's environment, its cgroups and its accounting all derive from it.
type Allocation []NodeAlloc

// NodeAlloc is a job's part of one node.
type NodeAlloc struct {
	Node string `json:"node"`
	// Tasks is how many of the job's tasks belong on this node.
	Tasks int `json:"tasks,omitzero"`
	// CPUs has indexes into the node's topology.Hardware.CPUs, in rising order.
	CPUs []int `json:"cpus"`
	// Idle lists those of CPUs that are booked only to keep a core whole (--threads-per-core). No task runs on them.
	Idle []int `json:"idle,omitzero"`
	// GPUs has the numbers by which the job knows its cards: their indexes in the node's list when it started.
	// That list may have shifted since, so [NodeAlloc.LocateGPUs] tells where they are now.
	GPUs   []int `json:"gpus,omitzero"`
	Memory Bytes `json:"memory"`
	// Pools is what the job has beyond CPUs and memory: first each of GPUs in the same order, and then the counted
	// resources. It is empty in format 1, and in Asked.
	Pools []PoolAlloc `json:"pools,omitzero" format:"2"`
	// Asked is set when --exclusive widened the alloc. It is the part that the request alone would have got.
	Asked *NodeAlloc `json:"asked,omitzero"`

	// Released is set once the node has said that nothing of the job remains. Until then the alloc is booked.
	Released bool `json:"released,omitzero"`
	// Usage is what the whole job used on this node. It is known once the alloc is released.
	Usage Usage `json:"usage,omitzero"`
	// Samples shows how the job's usage of this node changed over time.
	Samples []Sample `json:"samples,omitzero"`
}

// Nodes lists the nodes' names.
func (a Allocation) Nodes() []string {
	names := make([]string, len(a))
	for i := range a {
		names[i] = a[i].Node
	}
	return names
}

// On returns the alloc on a node, or nil if the job has none there. The result points into a.
func (a Allocation) On(node string) *NodeAlloc {
	for i := range a {
		if a[i].Node == node {
			return &a[i]
		}
	}
	return nil
}

// Booked reports whether any node has yet to release its alloc.
func (a Allocation) Booked() bool {
	for i := range a {
		if !a[i].Released {
			return true
		}
	}
	return false
}

// GPUModels names each model among the job's cards once, in order. A job that began in format 1 has none on record.
func (a Allocation) GPUModels() (models []string) {
	for i := range a {
		for _, pool := range a[i].Pools {
			if pool.Model != "" && !slices.Contains(models, pool.Model) {
				models = append(models, pool.Model)
			}
		}
	}
	slices.Sort(models)
	return models
}

// Total sums the amounts of all allocs, released or not.
func (a Allocation) Total() Amount {
	var total Amount
	for i := range a {
		total = total.Plus(a[i].Amount())
	}
	return total
}

// Amount counts the resources in the alloc. A share of a GPU counts as its fraction of the card, not as a whole GPU.
func (a *NodeAlloc) Amount() Amount {
	amount := Amount{
		Nodes:  1,
		Tasks:  a.Tasks,
		CPUs:   len(a.CPUs),
		GPUs:   len(a.GPUs),
		Memory: a.Memory,
	}
	for i := range a.Pools {
		pool := &a.Pools[i]
		switch {
		case pool.isShare():
			amount.GPUs-- // The card is in a.GPUs too, and so was counted whole above.
			amount.Others = amount.Others.Plus(Quantity{GPU, pool.GPUParts()}, Quantity{GPUMemory, pool.Amount})
		case pool.Resource != GPU:
			amount.Others = amount.Others.Plus(Quantity{pool.Resource, pool.Amount})
		}
	}
	return amount
}

// IsUncappedOn reports whether the job has a part of a node with no memory booked, and so no limit on what it uses.
func (a Allocation) IsUncappedOn(node string) bool {
	alloc := a.On(node)
	return alloc != nil && alloc.Memory == 0
}
