package job

import "time"

// Allocation is what a job was granted, a Share for each node, in the order of
// their names. The environment, the cgroups and the accounting all derive from it.
type Allocation []Share

// Share is a job's part of one node.
type Share struct {
	Node  string `json:"node"`
	Tasks int    `json:"tasks,omitzero"`
	CPUs  []int  `json:"cpus"` // Rising indexes into the node's topology.Hardware.CPUs.
	// Idle is those of CPUs that are booked only to keep a core whole (--threads-per-core). No task runs on them.
	Idle   []int `json:"idle,omitzero"`
	GPUs   []int `json:"gpus,omitzero"`
	Memory Bytes `json:"memory"`
	// Asked is set when --exclusive widened the share: the part that the request alone would have got.
	Asked *Share `json:"asked,omitzero"`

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
func (a Allocation) On(node string) *Share {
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
		t = Amount{t.Nodes + 1, t.Tasks + s.Tasks, t.CPUs + len(s.CPUs), t.GPUs + len(s.GPUs), t.Memory + s.Memory}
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

// Usage is what a step or a job used on one node.
type Usage struct {
	UserCPU     time.Duration `json:"user_cpu,omitzero"`
	SystemCPU   time.Duration `json:"system_cpu,omitzero"`
	PeakMemory  Bytes         `json:"peak_memory,omitzero"` // Without page cache.
	KernelPeak  Bytes         `json:"kernel_peak,omitzero"` // The kernel's figure, with page cache.
	PeakVirtual Bytes         `json:"peak_virtual,omitzero"`
	Memory      Bytes         `json:"memory,omitzero"` // Now, while it runs.
}

// CPU is user and system time together.
func (u Usage) CPU() time.Duration { return u.UserCPU + u.SystemCPU }

// With combines the usage of two nodes: times add up, and memory is the larger.
func (u Usage) With(o Usage) Usage {
	return Usage{
		u.UserCPU + o.UserCPU, u.SystemCPU + o.SystemCPU, max(u.PeakMemory, o.PeakMemory),
		max(u.KernelPeak, o.KernelPeak), max(u.PeakVirtual, o.PeakVirtual), max(u.Memory, o.Memory),
	}
}

// MaxSamples bounds a job's series on one node. A longer job keeps coarser samples.
const MaxSamples = 64

// Sample is a point of a job's use of one node over time.
type Sample struct {
	_      struct{}      `cbor:",toarray"`
	At     time.Duration `json:"at"`     // Since the job's start.
	Memory Bytes         `json:"memory"` // The most since the sample before.
	CPU    time.Duration `json:"cpu"`    // In all so far.
}
