package sched

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"skerry/job"
)

// Policy is the cluster's settings that bear on scheduling.
type Policy struct {
	Order Order `json:"order,omitzero"`
	// Partitions has exactly one that is the default.
	Partitions []Partition `json:"partitions"`

	// For each limit, the most particular table that sets it wins: the user's, then the most generous of the user's
	// groups, then the partition's, and then the general one.
	Limits      Limits            `json:"limits,omitzero"`
	GroupLimits map[string]Limits `json:"group_limits,omitzero"`
	UserLimits  map[string]Limits `json:"user_limits,omitzero"`

	// CPUsPerGPU is what a GPU job that names no CPUs gets for each GPU. If it is zero, the node's size decides.
	CPUsPerGPU int `json:"cpus_per_gpu,omitzero"`
	// CPUsKeptPerGPU is how many CPUs other jobs leave for each idle GPU. If it is nil, the node's size decides.
	CPUsKeptPerGPU *int `json:"cpus_kept_per_gpu,omitzero"`
	// PreemptGrace is how long a preempted job has to end.
	PreemptGrace time.Duration `json:"preempt_grace,omitzero"`
	// ExactSteps and OverlapSteps are the defaults of srun's --exact and --overlap.
	ExactSteps   bool `json:"exact_steps,omitzero"`
	OverlapSteps bool `json:"overlap_steps,omitzero"`

	// Resources is what the cluster offers apart from its nodes, such as licences.
	Resources job.Quantities `json:"resources,omitzero" format:"2"`
}

// Order is how waiting jobs are sorted.
type Order string

// The orders. The empty one means FairShort.
const (
	FairShort Order = "fair-short" // Jobs go by fair share, and by run times guessed from their owners' latest jobs.
	FairAge   Order = "fair"       // Jobs go by fair share and age alone.
	EASY      Order = "easy"       // Jobs go by arrival, with backfill.
	FCFS      Order = "fcfs"       // Jobs go by arrival, without backfill.
)

func (o Order) usesFairShare() bool { return o != EASY && o != FCFS }

func (o Order) backfills() bool { return o != FCFS }

// Partition is a named set of nodes with rules of its own. A bound of zero is no bound.
type Partition struct {
	Name        string        `json:"name"`
	Nodes       []string      `json:"nodes,omitzero"` // Nil means every node.
	Default     bool          `json:"default,omitzero"`
	DefaultTime time.Duration `json:"default_time,omitzero"` // Zero means MaxTime.
	MaxTime     time.Duration `json:"max_time,omitzero"`
	MinNodes    int           `json:"min_nodes,omitzero"`
	MaxNodes    int           `json:"max_nodes,omitzero"`
	Groups      []string      `json:"groups,omitzero"` // Only these may use it, unless the list is empty.
	Preemptible bool          `json:"preemptible,omitzero"`
	// GPUIdleLimit is how long a job may leave all of its GPUs idle. The leader enforces it.
	GPUIdleLimit time.Duration `json:"gpu_idle_limit,omitzero" format:"2"`
	// Limits override the general ones for jobs in this partition, and count only those jobs.
	Limits Limits `json:"limits,omitzero"`
}

// Limits bound one user. A limit that is nil or not listed is left to a more general table.
type Limits struct {
	NodesPerJob *int `json:"nodes_per_job,omitzero"`
	RunningJobs *int `json:"running_jobs,omitzero"`
	// QueuedJobs counts waiting jobs, and each element of an array as one.
	QueuedJobs *int `json:"queued_jobs,omitzero"`

	// The rest bound what the user's running jobs hold together. A share counts as its fraction of a GPU.
	CPUs      *int           `json:"cpus,omitzero"`
	GPUs      *int           `json:"gpus,omitzero"`
	Memory    *job.Bytes     `json:"memory,omitzero"`
	Resources job.Quantities `json:"resources,omitzero" format:"2"`
}

// NoLimit lifts a limit that a more general table set.
const NoLimit = -1

// AllLimits lists every table of limits in the policy, in an order that is always the same.
func (p *Policy) AllLimits() []Limits {
	all := []Limits{p.Limits}
	for _, partition := range p.Partitions {
		all = append(all, partition.Limits)
	}
	for _, byName := range []map[string]Limits{p.GroupLimits, p.UserLimits} {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			all = append(all, byName[name])
		}
	}
	return all
}

// CheckResources refuses a policy with a malformed list of resources.
func (p *Policy) CheckResources() error {
	for _, limits := range p.AllLimits() {
		if err := limits.Resources.Check(NoLimit); err != nil {
			return err
		}
	}
	for _, q := range p.Resources {
		if !q.Resource.OfCluster() {
			return fmt.Errorf("%.80q is not something that the cluster as a whole can offer", q.Resource)
		}
	}
	return p.Resources.Check(0)
}
