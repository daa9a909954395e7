package job

// Allocation is what a job was granted, a Share for each node, in the order of
// their names. The environment, the cgroups and the accounting all derive from it.
type Allocation []NodeAlloc

// NodeAlloc is a job's part of one node.
type NodeAlloc struct {
	Node  string `json:"node"`
	Tasks int    `json:"tasks,omitzero"`
	CPUs  []int  `json:"cpus"` // Rising indexes into the node's topology.Hardware.CPUs.
	// Idle is those of CPUs that are booked only to keep a core whole (--threads-per-core). No task runs on them.
	Idle   []int `json:"idle,omitzero"`
	GPUs   []int `json:"gpus,omitzero"`
	Memory Bytes `json:"memory"`
	// Asked is set when --exclusive widened the share: the part that the request alone would have got.
	Asked *NodeAlloc `json:"asked,omitzero"`

	// Released is set once the node has said that nothing of the job remains. Until then the share is booked.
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

// On finds a node's share, or returns nil.
func (a Allocation) On(node string) *NodeAlloc {
	for i := range a {
		if a[i].Node == node {
			return &a[i]
		}
	}
	return nil
}

// Booked reports whether any node has yet to release its share.
func (a Allocation) Booked() bool {
	for i := range a {
		if !a[i].Released {
			return true
		}
	}
	return false
}

// Total sums the shares.
func (a Allocation) Total() (t Amount) {
	for i := range a {
		s := &a[i]
		t = t.Plus(Amount{1, s.Tasks, len(s.CPUs), len(s.GPUs), s.Memory})
	}
	return t
}

// Amount counts resources.
type Amount struct {
	Nodes  int   `json:"nodes"`
	Tasks  int   `json:"tasks"`
	CPUs   int   `json:"cpus"`
	GPUs   int   `json:"gpus"`
	Memory Bytes `json:"memory"`
}

// Plus adds two amounts.
func (a Amount) Plus(b Amount) Amount {
	return Amount{a.Nodes + b.Nodes, a.Tasks + b.Tasks, a.CPUs + b.CPUs, a.GPUs + b.GPUs, a.Memory + b.Memory}
}
