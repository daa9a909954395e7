package api

// This file has the calls on the cluster and its nodes, with their requests and replies.

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/topology"
)

const (
	// Cluster returns the nodes, the reservations and the settings.
	Cluster Call[None, ClusterView] = "cluster"
	// UpdateNodes drains, downs, resumes, reboots or deletes nodes.
	UpdateNodes Call[NodeUpdate, None] = "update_nodes"
	// Reserve changes a reservation, and returns its name.
	Reserve Call[ReservationChange, string] = "reserve"
	// Outages returns each node's outages, oldest first and without overlaps. One that still goes on ends now.
	Outages Call[None, map[string][]Outage] = "outages"
	// Members is answered by the local daemon, with or without a leader.
	Members Call[None, Membership] = "members"
	// Reload commits the local daemon's config file, and returns the differences, a line for each. It is refused as
	// Unconfirmed if the new settings would delete jobs from history.
	Reload Call[None, []string] = "reload"
	// ConfirmedReload is Reload by an admin who has agreed to that deletion.
	ConfirmedReload Call[None, []string] = "confirmed_reload"
	// Backup streams the bytes of a backup file.
	Backup Stream[None] = "backup"
)

// ClusterView is the leader's account of the nodes and of the settings in force.
type ClusterView struct {
	Now    time.Time `json:"now"`
	Leader string    `json:"leader"`
	// Format is the one in which the log is written, which is older than this release's until all nodes are upgraded.
	Format   int             `json:"format,omitzero"`
	Settings config.Settings `json:"settings"`
	// Nodes is sorted by name.
	Nodes        []Node            `json:"nodes"`
	Reservations []job.Reservation `json:"reservations,omitzero"`
	// UsedResources is what jobs hold of the cluster's own resources, such as licences.
	UsedResources job.Quantities `json:"used_resources,omitzero"`
}

// Node is one machine: what it offers, what it is doing, and what is wrong with it.
type Node struct {
	Name       string   `json:"name"`
	Address    string   `json:"address,omitzero"`
	Island     string   `json:"island,omitzero"`
	Partitions []string `json:"partitions,omitzero"`
	Features   []string `json:"features,omitzero"`
	// Workstation says that someone sits at the machine, and may switch it off.
	Workstation bool `json:"workstation,omitzero"`

	CPUs    int `json:"cpus"`
	Sockets int `json:"sockets"`
	// Cores counts the cores of all sockets together.
	Cores  int            `json:"cores"`
	Memory job.Bytes      `json:"memory"`
	GPUs   []topology.GPU `json:"gpus,omitzero"`
	// OffGPUs lists the GPUs that are out of service, as indexes into GPUs.
	OffGPUs []int `json:"off_gpus,omitzero"`
	// Pretend says that the node is configured to offer more CPUs or memory than it has.
	Pretend bool `json:"pretend,omitzero"`
	// GPUDrains says who took each of OffGPUs out of service, and why.
	GPUDrains map[int]Notice `json:"gpu_drains,omitzero"`

	// GPUStates says what each of GPUs is doing. An older leader gives none.
	GPUStates []GPUState `json:"gpu_states,omitzero"`
	// WithheldGPUs lists the cards that the node has and does not offer.
	WithheldGPUs []topology.WithheldGPU `json:"withheld_gpus,omitzero"`
	// Counted lists its other devices.
	Counted []topology.Counted `json:"counted,omitzero"`

	// These are what the node's jobs were allocated, whether or not they use it.
	UsedCPUs   int       `json:"used_cpus"`
	UsedMemory job.Bytes `json:"used_memory"`
	UsedGPUs   []int     `json:"used_gpus,omitzero"`
	Jobs       []job.ID  `json:"jobs,omitzero"`
	// UsedOthers is [job.Amount.Others] of its allocs together: shares of cards, and counted devices.
	UsedOthers job.Quantities `json:"used_others,omitzero"`
	// Completing says that one of Jobs is ending.
	Completing bool `json:"completing,omitzero"`
	// Load and FreeMemory are what the node itself last measured.
	Load       float64   `json:"load,omitzero"`
	FreeMemory job.Bytes `json:"free_memory,omitzero"`
	Booted     time.Time `json:"booted,omitzero"`
	// HeldMemory is what files in /dev/shm keep from jobs, and HeldMemoryInWay says that a job waits for that.
	HeldMemory      contract.HeldMemory `json:"held_memory,omitzero"`
	HeldMemoryInWay bool                `json:"held_memory_in_way,omitzero"`
	// Joined is when its daemon last registered with a leader.
	Joined time.Time `json:"joined,omitzero"`

	// Silent says that the node does not answer, and so gets no work.
	Silent bool `json:"silent,omitzero"`
	// Down is set when it has been silent for too long, or an admin said so. Its jobs have then ended.
	Down *Notice `json:"down,omitzero"`
	// Drain keeps new jobs off the node until an admin resumes it.
	Drain *Notice `json:"drain,omitzero"`
	// Sick keeps new jobs off the node until its health checks pass again.
	Sick *Notice `json:"sick,omitzero"`
	// Reboot is set from an admin's request until the node is back. RebootObstacle says what keeps the reboot of an
	// empty node from being issued, unless that passes by itself.
	Reboot         *Reboot `json:"reboot,omitzero"`
	RebootObstacle string  `json:"reboot_obstacle,omitzero"`
	// Reservation names the one that covers the node now.
	Reservation string `json:"reservation,omitzero"`

	// Version is the release that the node runs, and Format is the newest that this release reads.
	Version    string                     `json:"version,omitzero"`
	Format     int                        `json:"format,omitzero"`
	PathFault  *PathFault                 `json:"path_fault,omitzero"`
	Unenforced []contract.UnenforcedLimit `json:"gaps,omitzero"`
	// Stuck describes processes that were killed and will not die.
	Stuck    []string           `json:"stuck,omitzero"`
	Problems []contract.Problem `json:"troubles,omitzero"`
	// FileDiffers says that the node's config file does not match the settings in force.
	FileDiffers bool `json:"file_differs,omitzero"`
	// ClockOffset is how far the node's clock is ahead of the leader's.
	ClockOffset time.Duration `json:"clock_offset,omitzero"`
}

// GPUState is what one card is booked for, and what its node last read of it.
type GPUState struct {
	// Jobs lists those that have the card or a share of it.
	Jobs []job.ID `json:"jobs,omitzero"`
	// Shared is the sum of their shares. It is zero for a card that is free or held whole.
	Shared job.Bytes `json:"shared,omitzero"`
	// Status is zero while the node is silent, and for a card of which nothing can be read.
	Status contract.GPUStatus `json:"status,omitzero"`
}

// IsOff reports whether the node is a workstation that is switched off, or seems to be.
func (n *Node) IsOff() bool { return n.Workstation && n.Silent && !n.Reboot.IsIssued() }

// HasOtherSickness reports whether the node is Sick for a reason that none of its Problems already gives.
func (n *Node) HasOtherSickness() bool {
	if n.Sick == nil {
		return false
	}
	givesReason := func(problem contract.Problem) bool { return problem.What == n.Sick.Reason }
	return !slices.ContainsFunc(n.Problems, givesReason)
}

// ReservationChange creates a reservation or, with Replace or Delete, changes the one of that name. The leader names
// a new one that has no name.
type ReservationChange struct {
	Reservation job.Reservation `json:"reservation"`
	// NodeCount has the leader pick that many nodes from Partition, when the reservation names none.
	NodeCount int    `json:"node_count,omitzero"`
	Partition string `json:"partition,omitzero"`
	// IgnoreJobs makes the reservation even if jobs may still run on its nodes when it starts.
	IgnoreJobs bool `json:"ignore_jobs,omitzero"`
	Replace    bool `json:"replace,omitzero"`
	Delete     bool `json:"delete,omitzero"`
}
