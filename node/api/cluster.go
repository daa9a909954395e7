package api

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/topology"
)

// The calls on the cluster.
const (
	Cluster     Call[None, ClusterView]         = "cluster"
	UpdateNodes Call[NodeUpdate, None]          = "update_nodes"
	Reserve     Call[ReservationChange, string] = "reserve" // Replies with the reservation's name.
	// Outages replies, by node, with times that are in order and apart. One that goes on ends now.
	Outages Call[None, map[string][]Outage] = "outages"
	// Members is answered by the local daemon, with or without a leader.
	Members Call[None, Membership] = "members"
	// Reload commits the local daemon's file and replies with the differences, a line each.
	Reload Call[None, []string] = "reload"
	// Backup follows the response with the bytes of a backup file.
	Backup Stream[None] = "backup"
)

// ClusterView is the nodes and the settings in force.
type ClusterView struct {
	Now          time.Time         `json:"now"`
	Leader       string            `json:"leader"`
	Format       int               `json:"format,omitzero"` // Of the log.
	Settings     config.Settings   `json:"settings"`
	Nodes        []Node            `json:"nodes"` // In the order of their names.
	Reservations []job.Reservation `json:"reservations,omitzero"`
}

// Node is one machine, and what it is doing.
type Node struct {
	Name       string   `json:"name"`
	Address    string   `json:"address,omitzero"`
	Island     string   `json:"island,omitzero"`
	Partitions []string `json:"partitions,omitzero"`
	Features   []string `json:"features,omitzero"`

	CPUs    int            `json:"cpus"`
	Sockets int            `json:"sockets"`
	Cores   int            `json:"cores"` // In all.
	Memory  job.Bytes      `json:"memory"`
	GPUs    []topology.GPU `json:"gpus,omitzero"`
	OffGPUs []int          `json:"off_gpus,omitzero"`
	Pretend bool           `json:"pretend,omitzero"`
	// GPUDrains says who took each of OffGPUs out, and why.
	GPUDrains map[int]Notice `json:"gpu_drains,omitzero"`

	UsedCPUs   int       `json:"used_cpus"`
	UsedMemory job.Bytes `json:"used_memory"`
	UsedGPUs   []int     `json:"used_gpus,omitzero"`
	Jobs       []job.ID  `json:"jobs,omitzero"`
	Completing bool      `json:"completing,omitzero"`
	Load       float64   `json:"load,omitzero"`
	FreeMemory job.Bytes `json:"free_memory,omitzero"`
	Booted     time.Time `json:"booted,omitzero"`
	Joined     time.Time `json:"joined,omitzero"` // When its daemon last greeted a leader.

	Silent bool    `json:"silent,omitzero"` // It does not answer, and gets no work.
	Down   *Notice `json:"down,omitzero"`   // Silent for too long, or an admin said so: its jobs have ended.
	Drain  *Notice `json:"drain,omitzero"`  // Until an admin resumes it.
	Sick   *Notice `json:"sick,omitzero"`   // Until its checks pass again.
	// Reservation names the one that holds it now.
	Reservation string `json:"reservation,omitzero"`

	Version     string                     `json:"version,omitzero"`
	Format      int                        `json:"format,omitzero"` // The newest that it reads.
	PathFault   *PathFault                 `json:"path_fault,omitzero"`
	Unenforced  []contract.UnenforcedLimit `json:"gaps,omitzero"`
	Stuck       []string                   `json:"stuck,omitzero"` // Processes that will not die.
	Problems    []contract.Problem         `json:"troubles,omitzero"`
	FileDiffers bool                       `json:"file_differs,omitzero"`
	ClockOffset time.Duration              `json:"clock_offset,omitzero"` // Ahead of the leader's.
}

// Notice is why a node is out of service.
type Notice struct {
	Reason string    `json:"reason"`
	By     string    `json:"by,omitzero"` // Empty when skerry decided.
	At     time.Time `json:"at"`
}

// PathFault is a path that kept a job's script from starting on a node, when there were others to try.
type PathFault struct {
	Path string    `json:"path"`
	Job  job.ID    `json:"job"`
	At   time.Time `json:"at"`
}

// Outage is a time in which a node was off, down or drained.
type Outage struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// NodeUpdate is an admin's order about nodes.
type NodeUpdate struct {
	Names  []string `json:"names"`
	Verb   NodeVerb `json:"verb"`
	Reason string   `json:"reason,omitzero"`
	GPUs   []int    `json:"gpus,omitzero"` // With DrainNode or ResumeNode: only these GPUs.
}

// NodeVerb is what to do to a node.
type NodeVerb string

// The verbs. DownNode is also the admin's word that nothing runs there any more.
const (
	DrainNode  NodeVerb = "drain"
	DownNode   NodeVerb = "down"
	ResumeNode NodeVerb = "resume"
	DeleteNode NodeVerb = "delete"
)

// ReservationChange creates, replaces or deletes a reservation. A new one with no name gets one.
type ReservationChange struct {
	Reservation job.Reservation `json:"reservation"`
	NodeCount   int             `json:"node_count,omitzero"`  // Picks nodes, when none are named,
	Partition   string          `json:"partition,omitzero"`   // from this partition.
	IgnoreJobs  bool            `json:"ignore_jobs,omitzero"` // Book it though jobs may still run then.
	Replace     bool            `json:"replace,omitzero"`
	Delete      bool            `json:"delete,omitzero"`
}

// HasOtherSickness reports a sickness that none of the node's Troubles already tells of.
func (n *Node) HasOtherSickness() bool {
	return n.Sick != nil && !slices.ContainsFunc(n.Problems, func(t contract.Problem) bool { return t.What == n.Sick.Reason })
}
