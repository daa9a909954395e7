package protocol

import (
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/config"
)

// AssignmentsSubject is where a node hears its Assignments.
func AssignmentsSubject(node string) string { return "orders." + node }

// Assignments is all that the leader says to a node. Each message is made afresh from the committed state, and a node
// ignores one that is not newer than the last. So a late message cannot start what the node has been told to forget.
type Assignments struct {
	Session string `json:"session"`
	// Seq rises with each message of the session.
	Seq uint64 `json:"seq,omitzero"`
	// Greet asks for a new Hello, and Refused says why the last one was not accepted.
	Greet   bool   `json:"greet,omitzero"`
	Refused string `json:"refused,omitzero"`

	// Settings, Jobs and Signals hold only what has changed since the last message that the node acknowledged.
	Settings *NodeSettings  `json:"setup,omitzero"`
	Jobs     []Assignment   `json:"jobs,omitzero"`
	Signals  []DirectSignal `json:"signals,omitzero"`
	// Piece is for the node's [TextCache].
	Piece *TextPiece `json:"piece,omitzero"`
	// Lease grants the lease that the node asked for at that time on its clock.
	Lease time.Duration `json:"lease,omitzero"`
}

// NodeSettings is the committed settings as they apply to one node.
type NodeSettings struct {
	Host   contract.HostSettings `json:"host"`
	Health config.Health         `json:"health"`
	// OffGPUs is the indexes, in Host's list, of the GPUs that are out of service.
	OffGPUs []int `json:"off_gpus,omitzero"`
	// Admins is the groups whose members are admins.
	Admins []string `json:"admins,omitzero"`
	// LimitedUsers and LimitedGroups are the names that have limits of their own, or an account.
	LimitedUsers  []string `json:"limited_users,omitzero"`
	LimitedGroups []string `json:"limited_groups,omitzero"`
	// Lease is how long a lease lasts, which is half of the silence after which the leader reruns a leased job.
	Lease time.Duration `json:"lease"`
	// Reboot is set while the node should be rebooting.
	Reboot *RebootOrder `json:"reboot,omitzero"`
}

// RebootOrder has a node run a command once, unless it is in another boot by now.
type RebootOrder struct {
	Number  uint64 `json:"number"`
	Boot    string `json:"boot"`
	Command string `json:"command"`
}

// Assignment is all that the leader wants of a node about one job.
type Assignment struct {
	Run job.Run `json:"run"`
	// Booked says that the run has an alloc here. Without it, nothing of the job should remain.
	Booked bool `json:"booked,omitzero"`
	// Job has only what a launch needs, and comes until the node has acknowledged it.
	Job *job.Job `json:"job,omitzero"`
	// Elapsed is how long the run has run. The node counts its time limit from that, whatever its own clock says.
	Elapsed time.Duration       `json:"elapsed,omitzero"`
	Control contract.RunControl `json:"terms,omitzero"`
	// Steps is the steps that have no result from this node yet.
	Steps []StepAssignment `json:"steps,omitzero"`
	// Later is more such steps, which did not fit in this message or are so bulky that they wait for a turn.
	Later []job.StepID `json:"later,omitzero"`
	// Created is the id that the next step will get. Every step with a lower one exists, or did.
	Created job.StepID `json:"created,omitzero"`
	// Watch is the user's processes on this node whose end the leader wants to hear of.
	Watch []job.Process `json:"watch,omitzero"`
	// Signals is those that the node has not reported as delivered.
	Signals []contract.Signal `json:"signals,omitzero"`
}

// StepAssignment is one step that should run, or stop. Step and Program come until the node has acknowledged them.
type StepAssignment struct {
	ID      job.StepID   `json:"id,omitzero"`
	Stop    *job.Cause   `json:"stop,omitzero"`
	Step    *job.Step    `json:"step,omitzero"`
	Program *job.Program `json:"program,omitzero"`
	// These are set only for a node that has a [TextCache]. It keeps the program's script or environment under that
	// digest or, if the program comes without it, takes it from there.
	ScriptDigest string `json:"script_digest,omitzero"`
	EnvDigest    string `json:"env_digest,omitzero"`
}

// DirectSignal is a signal to deliver once. A log of format 1 cannot hold signals, so its leader sends them this way.
type DirectSignal struct {
	// Number rises with each direct signal of the session.
	Number uint64          `json:"number"`
	Run    job.Run         `json:"run"`
	Signal contract.Signal `json:"signal"`
}
