package job

import "time"

// Cause is why a job or a step ended, when that was not its program's own choice. Each Kind uses only a few of the
// fields, and leaves those empty that are not known. [Cause.Sentence] puts a cause into words.
type Cause struct {
	Kind CauseKind `json:"kind"`
	// Node is where it happened, if it happened on one node.
	Node string `json:"node,omitzero"`
	// Step is the step that it happened to. Nil means the whole job.
	Step *StepID `json:"step,omitzero"`

	// By and ByUID are the name and the id of the user who gave the command.
	By    string `json:"by,omitzero"`
	ByUID uint32 `json:"by_uid,omitzero"`
	// Job is the one that preempted this job.
	Job ID `json:"job,omitzero"`
	// Vacated is the first node of a preempted run. The job that it made way for prefers that node.
	Vacated string `json:"vacated,omitzero" format:"2,optional"`
	// Process is the name of the program that the kernel killed for lack of memory.
	Process string `json:"process,omitzero"`
	// Limit is the memory limit that was in force, and Peak is the most that was used.
	Limit Bytes `json:"limit,omitzero"`
	Peak  Bytes `json:"peak,omitzero"`
	// StepLimit says that Limit is the step's own --mem, and not the job's.
	StepLimit bool `json:"step_limit,omitzero"`
	// Time is the limit that was reached, or how long a node was silent.
	Time time.Duration `json:"time,omitzero"`
	// Detail is free text for the end of the sentence. Other users are not shown it.
	Detail string `json:"detail,omitzero"`
	// Exit is how the task that failed ended.
	Exit *Exit `json:"exit,omitzero"`
	// NodeFull says that the kernel killed for a limit above the job's: the node's memory, or a cgroup around skerry.
	NodeFull bool `json:"node_full,omitzero" format:"2,optional"`
	// Survived says that nothing was killed: the peak was over Limit for too short a time for the node to see it then.
	Survived bool `json:"survived,omitzero" format:"2,optional"`
	// Path is the directory or file that the node could not use, when that kept the whole step from starting there.
	Path string `json:"path,omitzero" format:"2,optional"`
}

// CauseKind classifies a Cause.
type CauseKind string

// These are the kinds of cause. Any of them may set Node and Step, and each names the other fields that it sets.
const (
	// ByCancel is a user's scancel. It sets By and ByUID.
	ByCancel CauseKind = "cancelled"
	// ByRequeue is a user's `scontrol requeue`. It sets By and ByUID.
	ByRequeue CauseKind = "requeued"
	// ByPreemption means that the job gave way to another, which is Job.
	ByPreemption CauseKind = "preempted"
	// ByTimeLimit means that --time ran out. It sets Time, and sets Step only for a step's own limit.
	ByTimeLimit CauseKind = "time_limit"
	// ByCPUTime means that --cpu-time ran out. It sets Time.
	ByCPUTime CauseKind = "cpu_time"
	// ByMemory is a kill for lack of memory. It sets Process, Limit, Peak, StepLimit, NodeFull and Survived.
	ByMemory CauseKind = "memory"
	// ByGPUMemory means that the job used more of a GPU's memory than its share. It sets Process, Limit and Peak.
	ByGPUMemory CauseKind = "gpu_memory"
	// ByIdleGPUs means that all of the job's GPUs were idle for Time, which is its partition's gpu_idle_limit.
	ByIdleGPUs CauseKind = "gpu_idle"
	// ByNodeSilence means that the leader did not hear from a node for Time. The job may still be running there.
	ByNodeSilence CauseKind = "node_silent"
	// ByNodeLoss means that the job is certainly gone from a node. Detail says whether the node rebooted or lost its
	// supervisor, or an admin said so.
	ByNodeLoss CauseKind = "node_lost"
	// ByLease means that a node killed a --requeue job because it heard from no leader, which may be about to run the
	// job elsewhere.
	ByLease CauseKind = "lease"
	// ByNodeFault means that a node could not start the job for a reason of its own, such as its prolog, so nothing of
	// the user's ran there. It sets Detail.
	ByNodeFault CauseKind = "node_fault"
	// ByBadLaunch means that the program was not found, or an output file or the directory could not be used. It sets
	// Detail and Path.
	ByBadLaunch CauseKind = "launch"
	// ByOwnerDeath means that the srun or salloc is gone, or gave up for the reason in Detail.
	ByOwnerDeath CauseKind = "owner_died"
	// ByTask means that one task aborted or failed, which ended its whole step. It sets Detail and Exit.
	ByTask CauseKind = "task"
	// ByJobEnd means that a step was still running when its job's script ended.
	ByJobEnd CauseKind = "job_ended"
	// ByDependency means that the job's dependency can never be met, for the reason in Detail.
	ByDependency CauseKind = "dependency"
	// ByDeadline means that the job could no longer finish by its --deadline.
	ByDeadline CauseKind = "deadline"
)
