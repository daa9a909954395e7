package job

// Allocation is what a job was granted, an alloc for each node, in the order of
// their names. The environment, the cgroups and the accounting all derive from it.
type Allocation []NodeAlloc

// NodeAlloc is a job's part of one node.
type NodeAlloc struct {
	Node  string `json:"node"`
	Tasks int    `json:"tasks,omitzero"`
	CPUs  []int  `json:"cpus"` // Rising indexes into the node's topology.Hardware.CPUs.
	// Idle is those of CPUs that are booked only to keep a core whole (--threads-per-core). No task runs on them.
	Idle []int `json:"idle,omitzero"`
	// GPUs is the numbers by which the job knows its cards: their indexes in the node's list when it started.
	// That list may have shifted since, so [NodeAlloc.LocateGPUs] tells where they are now.
	GPUs   []int `json:"gpus,omitzero"`
	Memory Bytes `json:"memory"`
	// Pools is what it holds beyond CPUs and memory: first each of GPUs in the same order, and then counted resources.
	// It is empty in format 1, and in Asked.
	Pools []PoolAlloc `json:"pools,omitzero" format:"2"`
	// Asked is set when --exclusive widened the alloc. It is the part that the request alone would have got.
	Asked *NodeAlloc `json:"asked,omitzero"`

	// Released is set once the node has said that nothing of the job remains. Until then the alloc is booked.
	Released bool     `json:"released,omitzero"`
	Usage    Usage    `json:"usage,omitzero"` // Of the whole job on this node, once released.
	Samples  []Sample `json:"samples,omitzero"`
}

// Nodes lists the nodes' names.
func (a Allocation) Nodes() []string {
	names := make([]string, len(a))
	for i := range a {
		names[i] = a[i].Node
	}
	return names
}

// On finds a node's alloc, or returns nil.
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

// Total sums the allocs.
func (a Allocation) Total() (total Amount) {
	for i := range a {
		total = total.Plus(a[i].Amount())
	}
	return total
}

// Amount counts what the alloc holds. A share of a GPU counts as its fraction of the card.
func (a *NodeAlloc) Amount() Amount {
	amount := Amount{Nodes: 1, Tasks: a.Tasks, CPUs: len(a.CPUs), GPUs: len(a.GPUs), Memory: a.Memory}
	for i := range a.Pools {
		held := &a.Pools[i]
		switch {
		case held.isShare():
			// The fraction is rounded down, so that the shares of one card never add up to more than it.
			fraction := int64(float64(held.Amount) * WholeGPU / float64(held.Size))
			amount.GPUs--
			amount.Others = amount.Others.Plus(Quantity{GPU, max(1, fraction)}, Quantity{GPUMemory, held.Amount})
		case held.Resource != GPU:
			amount.Others = amount.Others.Plus(Quantity{held.Resource, held.Amount})
		}
	}
	return amount
}
