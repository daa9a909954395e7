// Package sched decides which waiting jobs start, and where, and lays steps out in their jobs.
//
// [Pass] is the way in. Nothing here reads a clock or does I/O, and nothing
// changes its inputs, so equal inputs give equal plans. The caller must commit
// a plan before launching from it: otherwise a new leader could hand out the
// same CPUs again.
package sched

import (
	"time"

	"skerry/job"
	"skerry/topology"
)

// Node is a machine as the scheduler sees it.
type Node struct {
	Name     string
	Island   string // Empty for the island of unlisted nodes.
	Switch   int    // Its leaf switch, numbered within the island.
	Hardware topology.Hardware
	Features []string
	// Unavailable says why it takes no new work, such as "drained: bad disk". It still
	// counts when judging whether a request can ever run.
	Unavailable string
	OffGPUs     []int // Taken out of service.
}

// Partition is a named set of nodes with rules of its own. Zero means no bound.
type Partition struct {
	Name        string        `json:"name"`
	Nodes       []string      `json:"nodes,omitzero"` // Nil means every node.
	Default     bool          `json:"default,omitzero"`
	DefaultTime time.Duration `json:"default_time,omitzero"` // Zero means MaxTime.
	MaxTime     time.Duration `json:"max_time,omitzero"`
	MinNodes    int           `json:"min_nodes,omitzero"`
	MaxNodes    int           `json:"max_nodes,omitzero"`
	Groups      []string      `json:"groups,omitzero"` // Who may use it; empty means everyone.
	Preemptible bool          `json:"preemptible,omitzero"`
	// Limits override the general ones for jobs in this partition, and count only those jobs.
	Limits Limits `json:"limits,omitzero"`
}

// Limits bound one user. A nil field says nothing, and leaves the bound to a more general table.
type Limits struct {
	NodesPerJob *int       `json:"nodes_per_job,omitzero"`
	RunningJobs *int       `json:"running_jobs,omitzero"`
	QueuedJobs  *int       `json:"queued_jobs,omitzero"` // Waiting jobs, counting each element of an array.
	CPUs        *int       `json:"cpus,omitzero"`
	GPUs        *int       `json:"gpus,omitzero"`
	Memory      *job.Bytes `json:"memory,omitzero"`
}

// NoLimit lifts a bound that a more general table set.
const NoLimit = -1

// Order is how waiting jobs are ranked.
type Order string

// The orders. Empty means FairShort.
const (
	FairShort Order = "fair-short" // Fair share, with a guess at run times from each user's latest jobs.
	FairAge   Order = "fair"       // Fair share and age alone.
	EASY      Order = "easy"       // Arrival, with backfill.
	FCFS      Order = "fcfs"       // Arrival, without.
)

// Policy is the cluster's settings that bear on scheduling.
type Policy struct {
	Order      Order       `json:"order,omitzero"`
	Partitions []Partition `json:"partitions"` // Exactly one is the default.
	// The most particular table that sets a bound wins: user, group (the most generous), partition, general.
	Limits      Limits            `json:"limits,omitzero"`
	GroupLimits map[string]Limits `json:"group_limits,omitzero"`
	UserLimits  map[string]Limits `json:"user_limits,omitzero"`
	// CPUsPerGPU is what a GPU job that names no CPUs gets for each GPU. Zero picks a number from the node.
	CPUsPerGPU int `json:"cpus_per_gpu,omitzero"`
	// CPUsKeptPerGPU is how many CPUs other jobs leave for each idle GPU. Nil picks a few.
	CPUsKeptPerGPU *int          `json:"cpus_kept_per_gpu,omitzero"`
	PreemptGrace   time.Duration `json:"preempt_grace,omitzero"`
	ExactSteps     bool          `json:"exact_steps,omitzero"`
	OverlapSteps   bool          `json:"overlap_steps,omitzero"`
}
