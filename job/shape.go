package job

import (
	"strings"
	"time"
)

// Shape is the resources that a job or a step asks for. Most fields stand for the sbatch or srun option of the same
// name. A zero always means that the option was not given.
type Shape struct {
	// MinNodes and MaxNodes are the range of --nodes. A single number, as in "-N 2", sets both.
	MinNodes     int `json:"min_nodes,omitzero"`
	MaxNodes     int `json:"max_nodes,omitzero"`
	Tasks        int `json:"tasks,omitzero"`
	TasksPerNode int `json:"tasks_per_node,omitzero"`
	TasksPerCore int `json:"tasks_per_core,omitzero"`
	TasksPerSock int `json:"tasks_per_socket,omitzero"`
	TasksPerGPU  int `json:"tasks_per_gpu,omitzero"`
	CPUsPerTask  int `json:"cpus_per_task,omitzero"`
	CPUsPerGPU   int `json:"cpus_per_gpu,omitzero"`
	// MinCPUs is the fewest CPUs that will do on each node.
	MinCPUs int `json:"min_cpus,omitzero"`
	// ThreadsPerCore limits the threads that tasks use on each core. With 1, which --hint=nomultithread also sets,
	// whole cores are booked and each counts as one CPU.
	ThreadsPerCore int `json:"threads_per_core,omitzero"`

	MemPerNode Bytes `json:"mem_per_node,omitzero"`
	MemPerCPU  Bytes `json:"mem_per_cpu,omitzero"`
	MemPerGPU  Bytes `json:"mem_per_gpu,omitzero"`
	// AllMemory asks for all the memory of each node, as --mem=0 does.
	AllMemory bool `json:"all_memory,omitzero"`
	// Overcommit allows more tasks than CPUs.
	Overcommit bool `json:"overcommit,omitzero"`

	// GPUs is the total over all nodes.
	GPUs int `json:"gpus,omitzero"`
	// GPUsPerNode is set by --gpus-per-node or by --gres=gpu:N.
	GPUsPerNode int `json:"gpus_per_node,omitzero"`
	GPUsPerTask int `json:"gpus_per_task,omitzero"`
	// GPUType accepts only the cards whose model has these words, such as "a100".
	GPUType string `json:"gpu_type,omitzero"`

	// Resources is what a job asks for beyond the fields above. Each quantity is for each of its nodes or, if the
	// resource belongs to the cluster, for the whole job. A step books none of these, and uses its job's.
	Resources Quantities `json:"resources,omitzero" format:"2"`

	// Constraint names the features that the nodes must have, joined by &, | and parentheses.
	// With [a|b], all of them must have the same one.
	Constraint string `json:"constraint,omitzero"`
	// Nodes lists nodes that must all be used (--nodelist).
	Nodes []string `json:"nodes,omitzero"`
	// Exclude lists nodes that must not be used.
	Exclude []string `json:"exclude,omitzero"`
	// Exclusive applies only to jobs, not to steps.
	Exclusive Exclusive `json:"exclusive,omitzero"`

	// SpanIslands allows the job's nodes to be in more than one island.
	SpanIslands bool `json:"span_islands,omitzero"`
	// Spread asks for the tasks to be spread over as many nodes as possible (--spread-job).
	Spread bool `json:"spread,omitzero"`
	// Switches is the most leaf switches that the job's nodes may be spread over.
	Switches int `json:"switches,omitzero"`
	// SwitchWait is how long the job waits before it gives up on Switches. With zero it waits for ever.
	SwitchWait time.Duration `json:"switch_wait,omitzero"`
	// Layout is set by --distribution (-m).
	Layout Layout `json:"layout,omitzero"`
}

// Layout is how ranks are assigned to nodes.
type Layout struct {
	Kind LayoutKind `json:"kind,omitzero"`
	// Plane is how many consecutive ranks a node gets in its turn, if Kind is Plane.
	Plane int `json:"plane,omitzero"`
	// Hosts has the node of each rank, if Kind is Arbitrary.
	Hosts []string `json:"hosts,omitzero"`
	// Suffix is the rest of the option, such as ":cyclic,pack". The parts after colons are only passed on to the tasks.
	Suffix string `json:"suffix,omitzero" format:"2,optional"`
}

// PackSuffix ends the Suffix of a layout that Packs.
const PackSuffix = ",pack"

// Packs reports whether a step fills each of its nodes in turn, where it would otherwise spread its tasks evenly.
func (l *Layout) Packs() bool { return strings.HasSuffix(l.Suffix, PackSuffix) }

// Text is the value of $SLURM_DISTRIBUTION. It is empty if --distribution was not given.
func (l *Layout) Text() string { return strings.TrimPrefix(string(l.Kind)+l.Suffix, ",") }

// LayoutKind is the first part of Slurm's --distribution. Empty means Block.
type LayoutKind string

// The kinds of layout.
const (
	Block     LayoutKind = "block"     // Each node gets all of its ranks before the next gets any.
	Cyclic    LayoutKind = "cyclic"    // The nodes take turns, and get one rank at a time.
	Plane     LayoutKind = "plane"     // The nodes take turns, and get Layout.Plane ranks at a time.
	Arbitrary LayoutKind = "arbitrary" // The user names the node of each rank.
)

// Exclusive says what a job keeps to itself, beyond the resources that it asks for. Empty means nothing.
type Exclusive string

// The forms of --exclusive.
const (
	ExclusiveNode Exclusive = "node" // No other job runs on its nodes.
	ExclusiveNUMA Exclusive = "numa" // No other job runs in its NUMA domains.
	ExclusiveUser Exclusive = "user" // Its nodes run only its owner's jobs.
)
