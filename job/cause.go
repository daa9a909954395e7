package job

import "time"

// Cause is why a job or step ended other than by its program's own choice.
// Only the fields that its Kind names are set, and only those that are known.
type Cause struct {
	Kind CauseKind `json:"kind"`
	Node string    `json:"node,omitzero"`
	Step *StepID   `json:"step,omitzero"`

	By      string `json:"by,omitzero"` // A user's name, with ByUID.
	ByUID   uint32 `json:"by_uid,omitzero"`
	Job     ID     `json:"job,omitzero"` // The job that it gave way to.
	Process string `json:"process,omitzero"`
	Limit   Bytes  `json:"limit,omitzero"`
	Peak    Bytes  `json:"peak,omitzero"`
	// StepLimit says that Limit is the step's own --mem, not the job's.
	StepLimit bool          `json:"step_limit,omitzero"`
	Time      time.Duration `json:"time,omitzero"` // The time limit that was reached.
	Detail    string        `json:"detail,omitzero"`
	Exit      *Exit         `json:"exit,omitzero"`
	// NodeFull says that the kernel killed for a limit above the job's: the node's memory, or a cgroup around skerry.
	NodeFull bool `json:"node_full,omitzero" format:"2,optional"`
	// Path is the directory or file that the node could not use, when that kept the whole step from starting there.
	Path string `json:"path,omitzero" format:"2,optional"`
}

// CauseKind sorts causes.
type CauseKind string

// The kinds of cause, with the fields that each sets besides Node and Step.
const (
	ByCancel      CauseKind = "cancelled"   // By, ByUID
	ByRequeue     CauseKind = "requeued"    // By, ByUID
	ByPreemption  CauseKind = "preempted"   // Job
	ByTimeLimit   CauseKind = "time_limit"  // Time; Step only for a step's own limit
	ByCPUTime     CauseKind = "cpu_time"    // Time
	ByMemory      CauseKind = "memory"      // Process, Limit, Peak, StepLimit, NodeFull
	ByNodeSilence CauseKind = "node_silent" // Time
	ByNodeLoss    CauseKind = "node_lost"   // Detail: it rebooted, lost its supervisor, or an admin said so
	ByLease       CauseKind = "lease"       // A --requeue job that heard from no leader
	ByNodeFault   CauseKind = "node_fault"  // Detail: the node's own reason, such as its prolog; nothing of the user's ran
	ByBadLaunch   CauseKind = "launch"      // Detail, Path: program not found, output file or directory unusable
	ByOwnerDeath  CauseKind = "owner_died"  // Detail: its srun or salloc is gone, or gave it up
	ByTask        CauseKind = "task"        // Detail, Exit: a rank aborted or failed, and took the step with it
	ByJobEnd      CauseKind = "job_ended"   // A step that still ran when its job's script ended
	ByDependency  CauseKind = "dependency"  // Detail: it can never be met
	ByDeadline    CauseKind = "deadline"
)
