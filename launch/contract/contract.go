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
	// ExclusiveLimits says what limits a job that has the whole node: "node", "request" or "none".
	ExclusiveLimits string `json:"exclusive_limits,omitzero"`
	// SwapPercent is how much a job may swap, in percent of its memory.
	SwapPercent int `json:"swap_percent,omitzero"`
	// MaxProcesses bounds a job's processes and threads. Zero gives it a number for each of its CPUs.
	MaxProcesses int `json:"max_processes,omitzero"`
	// KillWait is the time between TERM and KILL.
	KillWait time.Duration `json:"kill_wait,omitzero"`
	// ScratchDir is where each job's $SLURM_TMPDIR is made.
	ScratchDir string `json:"scratch_dir,omitzero"`
	// Prolog and Epilog are the paths of the admin's programs that run before and after each job.
	Prolog string `json:"prolog,omitzero"`
	Epilog string `json:"epilog,omitzero"`
}

// RunControl is the part of a run that can change while it goes on.
type RunControl struct {
	// TimeLimit bounds the running time, which leaves out suspensions. Zero means no limit.
	TimeLimit time.Duration `json:"time_limit,omitzero"`
	Suspended bool          `json:"suspended,omitzero"`
	// Stop ends the run: TERM, then KILL. With Grace, the job first gets its warning signal and that long.
	Stop  *job.Cause    `json:"stop,omitzero"`
	Grace time.Duration `json:"grace,omitzero"`
	// IdleWarning is shown to the job's user once, unless it is zero.
	IdleWarning job.IdleWarning `json:"idle_warning,omitzero"`
}

// Signal is a signal for a run's processes.
type Signal struct {
	Number int `json:"number"`
	// Step sends it to that step alone.
	Step *job.StepID `json:"step,omitzero"`
	// Steps sends it to the tasks of every step that srun started.
	Steps bool `json:"steps,omitzero"`
	// Script sends it to the batch script. Together with Steps, it reaches the script's children too.
	Script bool `json:"script,omitzero"`
	// Message takes the place of a signal. It is shown in the script's error file, or else by each srun.
	Message string `json:"message,omitzero" format:"2"`
	// Serial rises with each signal of a run, from 1. One that is not above the last delivered is a repeat,
	// and is dropped. Zero is always delivered.
	Serial int `json:"serial,omitzero"`
}

// Problem is something wrong on a node, for `skerry status`.
type Problem struct {
	What   string `json:"what"`
	Remedy string `json:"remedy,omitzero"`
	Unfit  bool   `json:"unfit,omitzero"` // The node must take no new work meanwhile.
	Job    job.ID `json:"job,omitzero"`   // It is set if the problem delays only this job.
}

// RunResult says that nothing of a run remains on this node.
type RunResult struct {
	// Cause is set when the node ended the run, or was told to.
	Cause   *job.Cause   `json:"cause,omitzero"`
	Usage   job.Usage    `json:"usage,omitzero"`
	Samples []job.Sample `json:"samples,omitzero"`
	// Elapsed is measured by the monotonic clock, and leaves out suspensions.
	Elapsed time.Duration `json:"elapsed,omitzero"`
	// Drain is why the node should take no more work, such as its epilog's message.
	Drain string `json:"drain,omitzero"`
}

// Event is news of one run. Exactly one of the pointers is set. A run's StepEnded events all come before its Ended.
type Event struct {
	Run       job.Run    `json:"run"`
	StepEnded *StepEnd   `json:"step_ended,omitzero"`
	Stopping  *job.Cause `json:"stopping,omitzero"` // The node has begun to end the run, as at its time limit.
	Stuck     *string    `json:"stuck,omitzero"`    // It names a process that KILL has not ended.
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
	Steps []job.StepID `json:"steps,omitzero"` // These have started and have not been forgotten.
}

// LiveUsage is what a run is using now.
type LiveUsage struct {
	Usage   job.Usage                `json:"usage"`
	Steps   map[job.StepID]job.Usage `json:"steps,omitzero"`
	Samples []job.Sample             `json:"samples,omitzero"`
	// SharedMemory includes the run's files in /dev/shm. It is nil without a memory controller.
	SharedMemory *job.Bytes `json:"shared_memory,omitzero"`
}

// Process is one process of a run on this node.
type Process struct {
	PID  int        `json:"pid"`
	Job  job.ID     `json:"job"`
	Step job.StepID `json:"step"`
	// IsTask is set for a task itself, and not for its children. Local and Rank are then its numbers.
	IsTask bool `json:"is_task,omitzero"`
	Local  int  `json:"local,omitzero"`
	Rank   int  `json:"rank,omitzero"`
}

// UnenforcedLimit is a limit that this node cannot enforce.
type UnenforcedLimit struct {
	What   string `json:"what"` // It is one word, such as "cpuset" or "memory".
	Why    string `json:"why"`
	Remedy string `json:"remedy,omitzero"`
}
