package job

import "time"

// Shape is the resources that a job or a step asks for. Zero always means "not given".
type Shape struct {
	MinNodes     int  `json:"min_nodes,omitzero"`
	MaxNodes     int  `json:"max_nodes,omitzero"` // "-N 2" sets both.
	Tasks        int  `json:"tasks,omitzero"`
	TasksPerNode int  `json:"tasks_per_node,omitzero"`
	TasksPerCore int  `json:"tasks_per_core,omitzero"`
	TasksPerSock int  `json:"tasks_per_socket,omitzero"`
	TasksPerGPU  int  `json:"tasks_per_gpu,omitzero"`
	CPUsPerTask  int  `json:"cpus_per_task,omitzero"`
	CPUsPerGPU   int  `json:"cpus_per_gpu,omitzero"`
	MinCPUs      int  `json:"min_cpus,omitzero"` // On each node.
	Overcommit   bool `json:"overcommit,omitzero"`
	// ThreadsPerCore of 1, also --hint=nomultithread, books whole cores and counts each as one CPU.
	ThreadsPerCore int `json:"threads_per_core,omitzero"`

	MemPerNode Bytes `json:"mem_per_node,omitzero"`
	MemPerCPU  Bytes `json:"mem_per_cpu,omitzero"`
	MemPerGPU  Bytes `json:"mem_per_gpu,omitzero"`
	AllMemory  bool  `json:"all_memory,omitzero"` // --mem=0

	GPUs        int    `json:"gpus,omitzero"`          // In all.
	GPUsPerNode int    `json:"gpus_per_node,omitzero"` // Also --gres=gpu:N.
	GPUsPerTask int    `json:"gpus_per_task,omitzero"`
	GPUType     string `json:"gpu_type,omitzero"`

	// Resources is what a job asks for beyond the fields above: that much on each of its nodes or, of a resource
	// of the cluster, that much in all. A step books none of these, and uses its job's.
	Resources Quantities `json:"resources,omitzero" format:"2"`

	Constraint string    `json:"constraint,omitzero"` // Features joined by &, | and parentheses.
	Nodes      []string  `json:"nodes,omitzero"`      // All of these must be among its nodes.
	Exclude    []string  `json:"exclude,omitzero"`
	Exclusive  Exclusive `json:"exclusive,omitzero"` // Jobs only.

	SpanIslands bool          `json:"span_islands,omitzero"`
	Switches    int           `json:"switches,omitzero"`    // At most this many leaf switches,
	SwitchWait  time.Duration `json:"switch_wait,omitzero"` // until it has waited this long (zero: for ever).
	Spread      bool          `json:"spread,omitzero"`      // --spread-job
	Layout      Layout        `json:"layout,omitzero"`      // -m
}

// Layout is how ranks are dealt to nodes.
type Layout struct {
	Kind  LayoutKind `json:"kind,omitzero"`
	Plane int        `json:"plane,omitzero"`
	Hosts []string   `json:"hosts,omitzero"` // For Arbitrary: the node of each rank.
}

// LayoutKind is the first part of Slurm's --distribution. Empty means Block.
type LayoutKind string

// The kinds of layout.
const (
	Block     LayoutKind = "block"
	Cyclic    LayoutKind = "cyclic"
	Plane     LayoutKind = "plane"
	Arbitrary LayoutKind = "arbitrary"
)

// Exclusive is what a job keeps other jobs off.
type Exclusive string

// The forms of --exclusive.
const (
	ExclusiveNode Exclusive = "node"
	ExclusiveNUMA Exclusive = "numa"
	ExclusiveUser Exclusive = "user" // Its nodes run only its owner's jobs.
)
