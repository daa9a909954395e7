package sched

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Policy is the cluster's settings that bear on scheduling.
type Policy struct {
	Order Order `json:"order,omitzero"`
	// Partitions has exactly one that is the default.
	Partitions []Partition `json:"partitions"`

	// Accounts is in the order of the file, which decides the default of a user who has several.
	Accounts []Account `json:"accounts,omitzero" format:"2"`
	// DefaultMemory holds in the partitions that have none of their own.
	DefaultMemory job.Bytes `json:"default_memory,omitzero" format:"2"`

	// For each limit, the most particular table that sets it wins: the user's, then the most generous of the user's
	// groups, then the partition's, and then the general one. A partition's table for a user or a group comes just
	// before the one here.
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
	Preemptible bool          `json:"preemptible,omitzero"`
	// Priority puts its waiting jobs ahead of those of partitions with a lower one.
	Priority int `json:"priority,omitzero" format:"2"`
	// Closed refuses new jobs. Those that it has still run.
	Closed bool `json:"closed,omitzero" format:"2"`

	// These name who may use it. Any one list is enough, and if all are empty, everyone may.
	Users    []string `json:"users,omitzero" format:"2"`
	Groups   []string `json:"groups,omitzero"`
	Accounts []string `json:"accounts,omitzero" format:"2"`

	// DefaultMemory is for each CPU of a job that names no memory, or NoMemory. With zero, the node's size decides.
	DefaultMemory job.Bytes `json:"default_memory,omitzero" format:"2"`
	// MaxMemory is the most that a job may ask for with each CPU.
	MaxMemory job.Bytes `json:"max_memory,omitzero" format:"2"`
	// GPUIdleLimit is how long a job may leave all of its GPUs idle. The leader enforces it.
	GPUIdleLimit time.Duration `json:"gpu_idle_limit,omitzero" format:"2"`

	// These override the general limits for jobs in this partition, and count only those jobs.
	Limits      Limits            `json:"limits,omitzero"`
	GroupLimits map[string]Limits `json:"group_limits,omitzero" format:"2"`
	UserLimits  map[string]Limits `json:"user_limits,omitzero" format:"2"`
}

// Limits bound one user, or one account. A limit that is nil or not listed is left to a more general table.
type Limits struct {
	NodesPerJob *int `json:"nodes_per_job,omitzero"`
	RunningJobs *int `json:"running_jobs,omitzero"`
	// QueuedJobs counts waiting jobs, and each element of an array as one.
	QueuedJobs *int `json:"queued_jobs,omitzero"`

	// The rest bound what the running jobs hold together. A share counts as its fraction of a GPU.
	CPUs      *int           `json:"cpus,omitzero"`
	GPUs      *int           `json:"gpus,omitzero"`
	Memory    *job.Bytes     `json:"memory,omitzero"`
	Resources job.Quantities `json:"resources,omitzero" format:"2"`
	// GPUsOfType bounds the cards of some types, each in lower case.
	GPUsOfType []topology.Counted `json:"gpus_of_type,omitzero" format:"2"`
}

// NoLimit lifts a limit that a more general table set.
const NoLimit = -1

// AllLimits lists every table of limits in the policy, in an order that is always the same.
func (p *Policy) AllLimits() []Limits {
	all := []Limits{p.Limits}
	addByName := func(byName map[string]Limits) {
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			all = append(all, byName[name])
		}
	}
	addByName(p.GroupLimits)
	addByName(p.UserLimits)
	for _, partition := range p.Partitions {
		all = append(all, partition.Limits)
		addByName(partition.GroupLimits)
		addByName(partition.UserLimits)
	}
	for _, account := range p.Accounts {
		all = append(all, account.Limits)
	}
	return all
}

// LimitedGPUTypes lists, in order, the types that any limit names.
func (p *Policy) LimitedGPUTypes() (types []string) {
	for _, limits := range p.AllLimits() {
		for _, typed := range limits.GPUsOfType {
			types = append(types, typed.Name)
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// LimitedNames lists, each in order, the users and the groups that have limits of their own, or an account.
func (p *Policy) LimitedNames() (users, groups []string) {
	users = slices.Collect(maps.Keys(p.UserLimits))
	groups = slices.Collect(maps.Keys(p.GroupLimits))
	for _, partition := range p.Partitions {
		users = slices.AppendSeq(users, maps.Keys(partition.UserLimits))
		groups = slices.AppendSeq(groups, maps.Keys(partition.GroupLimits))
	}
	for _, account := range p.Accounts {
		users = append(users, account.Users...)
		groups = append(groups, account.Groups...)
	}
	slices.Sort(users)
	slices.Sort(groups)
	return slices.Compact(users), slices.Compact(groups)
}

// CheckResources refuses a policy with a malformed list of resources, or with a budget that is no number.
func (p *Policy) CheckResources() error {
	isMalformed := func(hours *float64) bool { return hours != nil && (math.IsNaN(*hours) || math.IsInf(*hours, 0)) }
	for _, account := range p.Accounts {
		if b := account.Budget; b != nil && (isMalformed(b.CPUHours) || isMalformed(b.GPUHours)) {
			return fmt.Errorf("the budget of account %.80q is no number", account.Name)
		}
	}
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
