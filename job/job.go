package job

import (
	"slices"
	"strconv"
	"time"

	"skerry/topology"
)

// ID numbers a job. An element of an array gets an ID of its own when it leaves the Job that it shared with others.
type ID int64

// Run names one attempt at a job. The first is attempt 0, and each requeue begins the next.
type Run struct {
	Job     ID  `json:"job"`
	Attempt int `json:"attempt,omitzero"`
}

// Bytes is an amount of memory.
type Bytes = topology.Bytes

// Job is all that is known of one job, or of the elements of one array that wait alike.
type Job struct {
	ID ID `json:"id"`
	// Attempt counts how often the job was requeued.
	Attempt int `json:"attempt,omitzero"`
	// NodeFailures counts the requeues that were for the failure of a node.
	NodeFailures int `json:"mishaps,omitzero"`
	// FalseStarts counts the requeues that came before its script had begun.
	FalseStarts int     `json:"false_starts,omitzero" format:"2"`
	User        User    `json:"user,omitzero"`
	Request     Request `json:"request,omitzero"`
	// Array is nil unless the job belongs to one.
	Array *Array `json:"array,omitzero"`
	// Owner is the srun or salloc whose death ends the job. A batch job has none.
	Owner *Process `json:"owner,omitzero"`

	State State `json:"state"`
	Hold  Hold  `json:"hold,omitzero"`
	// Priority is an admin's override of the queue's order. Higher goes first, and zero is no override.
	Priority int64 `json:"priority,omitzero"`
	// Recovered says that the job is held because the cluster was recovered, and may have forgotten that it ran.
	Recovered bool `json:"recovered,omitzero" format:"2,optional"`
	// NeverStarted says that the run was given up because of a node before its script had begun.
	NeverStarted bool `json:"never_started,omitzero" format:"2"`
	// Avoid lists the nodes on which a path kept its script from starting. The scheduler keeps it off them.
	Avoid []string `json:"avoid,omitzero" format:"2"`

	Submitted time.Time `json:"submitted,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	// SuspendedAt is set while the job is suspended, and SuspendedFor is the sum of its earlier suspensions.
	SuspendedAt  time.Time     `json:"suspended_at,omitzero"`
	SuspendedFor time.Duration `json:"suspended_for,omitzero"`

	// Partition is the one that the job runs in. While it waits, this is the first of those that it asked for.
	Partition string `json:"partition,omitzero"`
	// TimeLimit is the limit in force, with the partition's default applied. Zero is no limit.
	TimeLimit time.Duration `json:"time_limit,omitzero"`
	// CutBy names the reservation that gave the run its TimeLimit, if the job had none.
	CutBy string `json:"cut_by,omitzero" format:"2,optional"`
	// Extended is how much of TimeLimit its user added while it ran.
	Extended   time.Duration `json:"extended,omitzero"`
	Allocation Allocation    `json:"allocation,omitzero"`
	// Steps has those of the current run, oldest first.
	Steps     []*Step `json:"steps,omitzero"`
	openIndex *openStepIndex

	// IdleWarning is set while the run's GPUs are idle and its owner has been told what follows from that.
	IdleWarning *IdleWarning `json:"idle_warning,omitzero" format:"2"`

	// Outcome is the state that a COMPLETING job will end in.
	Outcome State `json:"outcome,omitzero"`
	Exit    Exit  `json:"exit,omitzero"`
	// Cause is why the job ended, or nil if its program simply exited. On a job that waits again, it is why the last
	// run ended.
	Cause *Cause `json:"cause,omitzero"`

	// Wait is what the scheduler's latest pass said of the job. It is set in replies, and never in the stored state.
	Wait Wait `json:"wait,omitzero"`
}

// Run names the current attempt.
func (j *Job) Run() Run { return Run{Job: j.ID, Attempt: j.Attempt} }

// Restarts counts the earlier attempts whose script began, and so may have left output or a checkpoint.
func (j *Job) Restarts() int { return j.Attempt - j.FalseStarts }

// Label is the id as Slurm's commands print it: "7", "7_3" or "7_[4-9%2]".
func (j *Job) Label() string {
	if j.Array == nil {
		return strconv.FormatInt(int64(j.ID), 10)
	}
	return strconv.FormatInt(int64(j.Array.ID), 10) + "_" + j.Array.label()
}

// Elapsed is how long the job has run, not counting its suspensions.
func (j *Job) Elapsed(now time.Time) time.Duration {
	if j.Started.IsZero() {
		return 0
	}
	until := now
	switch {
	case !j.Ended.IsZero():
		until = j.Ended
	case !j.SuspendedAt.IsZero():
		until = j.SuspendedAt
	}
	return max(0, until.Sub(j.Started)-j.SuspendedFor)
}

// CutByDeadline reports whether the run's time limit was shortened so that it ends at the job's deadline.
func (j *Job) CutByDeadline() bool {
	const rounding = 2 * time.Second // The limit is in whole seconds, and was set just before the start.
	if j.Request.Deadline.IsZero() || j.TimeLimit == j.Request.TimeLimit {
		return false
	}
	limitEnds := j.Started.Add(j.TimeLimit)
	return j.Request.Deadline.Sub(limitEnds).Abs() < rounding
}

// Step finds a step of the current run, or returns nil.
func (j *Job) Step(id StepID) *Step {
	for _, s := range slices.Backward(j.Steps) { // The wanted one is nearly always recent.
		if s.ID == id {
			return s
		}
	}
	return nil
}

// Hold says who keeps a job from starting. It is empty when nobody does.
type Hold string

// A job's user may release HeldByUser, but only an admin may release HeldByAdmin.
const (
	HeldByUser  Hold = "user"
	HeldByAdmin Hold = "admin"
)

// Wait says why a job waits, and where it stands in the queue.
type Wait struct {
	Reason Reason `json:"reason,omitzero"`
	// Start is when the job is expected to start. It is zero when that is not known.
	Start time.Time `json:"start,omitzero"`
	// Priority is higher for a job that goes earlier, and zero for one that is held.
	Priority int64 `json:"priority,omitzero"`
	// Nodes is where the job will run, if it has a planned start.
	Nodes []string `json:"nodes,omitzero"`
}

// Reason is Slurm's code for why a job waits, such as "Resources". Package sched lists them.
type Reason string
