// Package contract is what a node is told about a run, and what it reports back.
//
// The supervisor, the daemon and the cluster's state all use these types. They are stored in the supervisor's
// journal and in the raft log, and an old supervisor outlives an upgrade, so a field keeps its json name and its
// meaning for ever.
package contract

import (
	"time"

	"skerry/job"
	"skerry/topology"
)

// HostSettings is this node's settings, as the cluster has committed them.
type HostSettings struct {
	Hardware topology.Hardware `json:"hardware"`
	// ExclusiveLimits is what holds a job with the whole host: "node", "request" or "none".
	ExclusiveLimits string        `json:"exclusive_limits,omitzero"`
	SwapPercent     int           `json:"swap_percent,omitzero"` // Of a job's memory.
	MaxProcesses    int           `json:"max_processes,omitzero"`
	KillWait        time.Duration `json:"kill_wait,omitzero"`   // From TERM to KILL.
	ScratchDir      string        `json:"scratch_dir,omitzero"` // Where each job's $SLURM_TMPDIR is made.
	Prolog          string        `json:"prolog,omitzero"`
	Epilog          string        `json:"epilog,omitzero"`
}

// RunControl is the part of a run that can change while it goes on.
type RunControl struct {
	TimeLimit time.Duration `json:"time_limit,omitzero"` // Of running time, less suspensions. Zero is none.
	Suspended bool          `json:"suspended,omitzero"`
	// Stop ends the run: TERM, then KILL. With Grace, the job first gets its warning signal and that long.
	Stop  *job.Cause    `json:"stop,omitzero"`
	Grace time.Duration `json:"grace,omitzero"`
}

// Signal is a signal for a run's processes.
type Signal struct {
	Number int         `json:"number"`
	Step   *job.StepID `json:"step,omitzero"`   // One step's tasks. Otherwise:
	Steps  bool        `json:"steps,omitzero"`  // the tasks of every srun step,
	Script bool        `json:"script,omitzero"` // and the batch script; with Steps, its children too.
	// Serial rises with each signal of a run, from 1. One that is not above the last delivered is a repeat,
	// and is dropped. Zero is always delivered.
	Serial int `json:"serial,omitzero"`
}

// Problem is something wrong on a node, for `skerry status`.
type Problem struct {
	What   string `json:"what"`
	Remedy string `json:"remedy,omitzero"`
	Unfit  bool   `json:"unfit,omitzero"` // The node must take no new work meanwhile.
	Job    job.ID `json:"job,omitzero"`   // Set if it holds up only this job.
}

// RunResult says that nothing of a run remains on this node.
type RunResult struct {
	// Cause is set when the node ended the run, or was told to.
	Cause   *job.Cause    `json:"cause,omitzero"`
	Usage   job.Usage     `json:"usage,omitzero"`
	Samples []job.Sample  `json:"samples,omitzero"`
	Elapsed time.Duration `json:"elapsed,omitzero"` // By the monotonic clock, less suspensions.
	// Drain is why the node should take no more work, such as its epilog's message.
	Drain string `json:"drain,omitzero"`
}

// Event is news of one run. Exactly one of the pointers is set. A run's
// StepEnded events all come before its Ended.
type Event struct {
	Run       job.Run    `json:"run"`
	StepEnded *StepEnd   `json:"step_ended,omitzero"`
	Stopping  *job.Cause `json:"stopping,omitzero"` // The node has begun to end the run, as at its time limit.
	Stuck     *string    `json:"stuck,omitzero"`    // Names a process that KILL has not ended.
	Ended     *RunResult `json:"ended,omitzero"`
}

// StepEnd is a step's result on this node.
type StepEnd struct {
	Step   job.StepID     `json:"step"`
	Result job.StepResult `json:"result"`
}

// RecordedRun is a run that this node has a record of.
type RecordedRun struct {
	Run   job.Run      `json:"run"`
	UID   uint32       `json:"uid"`
	Steps []job.StepID `json:"steps,omitzero"` // Started and not forgotten.
}

// LiveUsage is what a run is using now.
type LiveUsage struct {
	Usage   job.Usage                `json:"usage"`
	Steps   map[job.StepID]job.Usage `json:"steps,omitzero"`
	Samples []job.Sample             `json:"samples,omitzero"`
}

// UnenforcedLimit is a limit that this node cannot enforce.
type UnenforcedLimit struct {
	What   string `json:"what"` // Such as "cpuset" or "memory".
	Why    string `json:"why"`
	Remedy string `json:"remedy,omitzero"`
}
