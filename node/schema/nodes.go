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
	// ASAP and NextState go with RebootNode, and are those of a [Reboot].
	ASAP      bool     `json:"asap,omitzero" format:"2"`
	NextState NodeVerb `json:"next_state,omitzero" format:"2"`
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

// These verbs need a log of format 2.
const (
	RebootNode   NodeVerb = "reboot"
	CancelReboot NodeVerb = "cancel_reboot"
)

// Reboot is one that an admin has asked for, until the node is back from it.
type Reboot struct {
	Notice `json:"notice"`
	// ASAP keeps new jobs off the node meanwhile. Otherwise the reboot waits until the node happens to be empty.
	ASAP bool `json:"asap,omitzero"`
	// NextState is DownNode or ResumeNode. If it is empty, the node comes back as it was.
	NextState NodeVerb `json:"next_state,omitzero"`
	// Issued is when the node was told to run its command. Number names that order, and Boot is the boot that it ends.
	Issued time.Time `json:"issued,omitzero"`
	Number uint64    `json:"number,omitzero"`
	Boot   string    `json:"boot,omitzero"`
	// Failure says how the command failed, in words that any user may read.
	Failure string `json:"failure,omitzero"`
}

// IsIssued reports whether the node has been told to reboot. It accepts nil.
func (r *Reboot) IsIssued() bool { return r != nil && !r.Issued.IsZero() }

// IsUnderWay reports whether the node has been told to reboot, and its command has not failed. It accepts nil.
func (r *Reboot) IsUnderWay() bool { return r.IsIssued() && r.Failure == "" }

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
