package protocol

import (
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/state"
)

// ReportSubject is where the leader hears each NodeReport.
const ReportSubject = "report"

// NodeReport is all that a node says to the leader.
//
// A node opens a session with a Hello whenever it reaches a leader. The leader commits that before it assigns
// anything, which proves that its state is no older than that of any leader whom the node has obeyed.
type NodeReport struct {
	Node    string `json:"node"`
	Session string `json:"session"`
	Hello   *Hello `json:"hello,omitzero"`
	// Acked is the Seq of the latest Assignments that the node has handled.
	Acked uint64 `json:"acked,omitzero"`

	// The node repeats these until the assignments no longer ask about them. They become a state.NodeEvents.
	Events       []contract.Event    `json:"events,omitzero"`
	ProcessExits []state.ProcessExit `json:"departures,omitzero"`
	Deliveries   []state.Delivery    `json:"deliveries,omitzero"`
	NotStarted   []job.Run           `json:"not_started,omitzero"`

	Heartbeat *Heartbeat `json:"vitals,omitzero"`
	// Lease asks for a lease, unless it is zero. It is the time of asking, on the node's own clock.
	Lease time.Duration `json:"lease,omitzero"`
}

// HasNews reports whether the leader has anything to commit.
func (r *NodeReport) HasNews() bool {
	return len(r.Events) > 0 || len(r.ProcessExits) > 0 || len(r.Deliveries) > 0
}

// Hello opens a session.
type Hello struct {
	state.Joined
	Unenforced []contract.UnenforcedLimit `json:"gaps,omitzero"`
	// CachesTexts says that the node has a [TextCache].
	CachesTexts bool `json:"caches_texts,omitzero"`
}

// Heartbeat is how a node is now. The leader keeps the latest in memory, and never commits it.
type Heartbeat struct {
	// Clock is the node's wall clock, by which the leader notices that the two differ.
	Clock time.Time `json:"clock"`
	// Unchecked is set until the node's health has been checked, and Sick says what the check found.
	Unchecked bool   `json:"unchecked,omitzero"`
	Sick      string `json:"sick,omitzero"`
	// Stuck names the processes that KILL has not ended.
	Stuck []string `json:"stuck,omitzero"`
	// Problems is for the admin. One that makes the node unfit is in Sick too.
	Problems []contract.Problem `json:"troubles,omitzero"`
	// Strays counts the runs that the leader does not want and that have yet to die.
	Strays int `json:"strays,omitzero"`
	// CPUTime lists the runs that have a limit on CPU time and span several nodes.
	CPUTime    []CPUTime `json:"cpu_time,omitzero"`
	Load       float64   `json:"load,omitzero"`
	FreeMemory job.Bytes `json:"free_memory,omitzero"`
	// HeldMemory changes its Bytes only in steps that are worth a pass.
	HeldMemory contract.HeldMemory `json:"held_memory,omitzero"`
	// GPUs has the cards that the node offers, as far as it can read them.
	GPUs []contract.GPUStatus `json:"gpus,omitzero"`
	// RebootFailure is that of the last RebootOrder, if its command has failed.
	RebootFailure state.RebootFailure `json:"reboot_failure,omitzero"`
	// Digest stands for the settings in the node's own config file, which may differ from those in force.
	Digest string `json:"digest,omitzero"`
}

// CPUTime is what a run has used on one node so far.
type CPUTime struct {
	Run  job.Run       `json:"run"`
	Used time.Duration `json:"used"`
}
