package schema

// This file has what `skerry events` lists. The code calls each an audit record, since an event is a node's news of a
// run.

import "time"

// AuditRecord says who did one thing to the cluster, and when. All of its texts are bounded.
type AuditRecord struct {
	// Number rises with each record, whatever the clocks of the leaders say.
	Number uint64    `json:"number"`
	At     time.Time `json:"at"`
	Kind   AuditKind `json:"kind"`
	// Action is a verb that goes with the kind, such as "drain". For jobs and nodes it is mostly scontrol's word.
	Action string `json:"action"`
	// By is who acted. It is nil when skerry did.
	By *AuditUser `json:"by,omitzero"`

	// Nodes is a host list. If one would be too long, there are several records, each with a part of it.
	Nodes string `json:"nodes,omitzero"`
	// Name is that of a reservation, and Start and End are its times.
	Name  string    `json:"name,omitzero"`
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Owner is the user whose jobs were acted on. Jobs names the first few of them, and JobCount counts them all, with
	// each element of an array as one. Jobs ends with "..." if it leaves some out.
	Owner    *AuditUser `json:"owner,omitzero"`
	Jobs     []string   `json:"jobs,omitzero"`
	JobCount int        `json:"job_count,omitzero"`

	// Reason says why a node is out of service. One that skerry gave may quote the output of an admin's command.
	Reason string `json:"reason,omitzero"`
	// Details is the rest, such as the lines of a reload. It holds nothing private.
	Details []string `json:"details,omitzero"`
}

// AuditUser is a user as an AuditRecord names them.
type AuditUser struct {
	UID  uint32 `json:"uid"`
	Name string `json:"name"`
}

// AuditKind is what an AuditRecord is about. Each kind has room of its own, so a flood of one pushes out no other.
type AuditKind string

// These are the kinds of AuditRecord.
const (
	AuditSettings    AuditKind = "settings"    // A reload changed them.
	AuditNode        AuditKind = "node"        // A node or a GPU was drained, set down, resumed or deleted.
	AuditHealth      AuditKind = "health"      // A node began to fail its health checks, or to pass them again.
	AuditMember      AuditKind = "member"      // A node joined, was lost or returned.
	AuditReservation AuditKind = "reservation" // One was made, changed or deleted, or has ended.
	AuditJob         AuditKind = "job"         // An admin acted on another user's jobs.
	AuditBackup      AuditKind = "backup"
	AuditLeader      AuditKind = "leader"
	AuditCluster     AuditKind = "cluster" // The format rose, or the cluster was recovered.
)
