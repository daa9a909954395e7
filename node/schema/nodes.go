package schema

// This file has the request that changes nodes, and what the state keeps about a node that is out of service.

import (
	"time"

	"skerry/job"
)

// NodeUpdate is an admin's request to change the state of nodes.
type NodeUpdate struct {
	Names  []string `json:"names"`
	Verb   NodeVerb `json:"verb"`
	Reason string   `json:"reason,omitzero"`
	// GPUs narrows DrainNode or ResumeNode to the GPUs with these indexes.
	GPUs []int `json:"gpus,omitzero"`
}

// NodeVerb is what a NodeUpdate does to a node.
type NodeVerb string

// These are the verbs on nodes. With DownNode the admin also vouches that nothing runs there any more.
const (
	DrainNode  NodeVerb = "drain"
	DownNode   NodeVerb = "down"
	ResumeNode NodeVerb = "resume"
	DeleteNode NodeVerb = "delete"
)

// Notice says why a node or a GPU is out of service, and since when.
type Notice struct {
	Reason string `json:"reason"`
	// By is the admin's name. It is empty when skerry decided.
	By string    `json:"by,omitzero"`
	At time.Time `json:"at"`
}

// PathFault is a path that kept a job's script from starting on a node, when there were other nodes to try.
type PathFault struct {
	Path string    `json:"path"`
	Job  job.ID    `json:"job"`
	At   time.Time `json:"at"`
}

// Outage is a period in which a node was off, down or drained.
type Outage struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}
