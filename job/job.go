// Package job is skerry's vocabulary: what is asked for, what is granted, and what became of it.
//
// These types are sent and stored, so a field keeps its json name and its
// meaning for ever. A Job or Step that is reachable from the cluster's state is
// never changed in place: a change makes a copy, so readers need no lock.
package job

import (
	"slices"
	"strconv"
	"time"

	"skerry/topology"
)

// ID numbers a job. Each element of an array gets one when it leaves the array's record.
type ID int64

// Run names one attempt at a job: a requeue makes the next.
type Run struct {
	Job     ID  `json:"job"`
	Attempt int `json:"attempt,omitzero"`
}

// Bytes is an amount of memory.
type Bytes = topology.Bytes

// Job is the whole record of one job, or of the waiting elements of one array.
type Job struct {
	ID           ID  `json:"id"`
	Attempt      int `json:"attempt,omitzero"` // How often it was requeued.
	NodeFailures int `json:"mishaps,omitzero"` // How many of those were for a node's fault.
	// FalseStarts is how many of those came before its script had begun.
	FalseStarts int      `json:"false_starts,omitzero" format:"2"`
	User        User     `json:"user,omitzero"`
	Request     Request  `json:"request,omitzero"`
	Array       *Array   `json:"array,omitzero"`
	Owner       *Process `json:"owner,omitzero"` // The srun or salloc whose death ends it.

	State    State `json:"state"`
	Hold     Hold  `json:"hold,omitzero"`
	Priority int64 `json:"priority,omitzero"` // An admin's override: higher goes first, and 0 is none.
	// Recovered says that it is held because the cluster was recovered, and may have lost what became of it.
	Recovered bool `json:"recovered,omitzero" format:"2,optional"`
	// Avoid lists the nodes on which its script could not start for a path.
	Avoid []string `json:"avoid,omitzero" format:"2"`

	Submitted time.Time `json:"submitted,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	// SuspendedAt is set while suspended, and SuspendedFor sums earlier suspensions.
	SuspendedAt  time.Time     `json:"suspended_at,omitzero"`
	SuspendedFor time.Duration `json:"suspended_for,omitzero"`

	// Partition is the one that it runs in; while it waits, the first of those requested.
	Partition string `json:"partition,omitzero"`
	// TimeLimit is the limit in force, with the partition's default applied. Zero is none.
	TimeLimit  time.Duration `json:"time_limit,omitzero"`
	Extended   time.Duration `json:"extended,omitzero"` // How much of the limit its owner added while it ran.
	Allocation Allocation    `json:"allocation,omitzero"`
	Steps      []*Step       `json:"steps,omitzero"` // In order of creation.
	sifted     sifted

	// NeverStarted says that the run was given up for a node before its script had begun.
	NeverStarted bool `json:"never_started,omitzero" format:"2"`
	// Outcome is the state that a COMPLETING job will end in.
	Outcome State `json:"outcome,omitzero"`
	Exit    Exit  `json:"exit,omitzero"`
	// Cause is why it ended. On a job that waits again, it is why the last run ended.
	Cause *Cause `json:"cause,omitzero"`

	// Wait is the latest word of the scheduler. It is in answers, never in the stored state.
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

// Elapsed is how long it has run, less suspensions.
func (j *Job) Elapsed(now time.Time) time.Duration {
	switch {
	case j.Started.IsZero():
		return 0
	case !j.Ended.IsZero():
		now = j.Ended
	case !j.SuspendedAt.IsZero():
		now = j.SuspendedAt
	}
	return max(0, now.Sub(j.Started)-j.SuspendedFor)
}

// Step finds a step, or returns nil.
func (j *Job) Step(id StepID) *Step {
	for i := len(j.Steps) - 1; i >= 0; i-- { // The wanted one is nearly always recent.
		if j.Steps[i].ID == id {
			return j.Steps[i]
		}
	}
	return nil
}

// Public is a copy without what only the owner and admins may read.
func (j *Job) Public() *Job {
	c := *j
	c.Request.Command = ""
	c.Request.SubmitLine = ""
	c.Request.Unread = nil
	c.Cause = j.Cause.public()
	c.Steps = nil
	for _, s := range j.Steps {
		c.Steps = append(c.Steps, s.public())
	}
	return &c
}

func (s *Step) public() *Step {
	c := *s
	c.Command = nil
	c.Invocation = ""
	c.Stop, c.Cause = s.Stop.public(), s.Cause.public()
	c.Allocs = slices.Clone(s.Allocs)
	for i, share := range c.Allocs {
		if share.Result != nil && share.Result.Cause != nil {
			result := *share.Result
			result.Cause = result.Cause.public()
			c.Allocs[i].Result = &result
		}
	}
	return &c
}

// public drops the free text, which may quote arguments, paths and what programs printed. It accepts nil.
func (c *Cause) public() *Cause {
	if c == nil || c.Kind == ByDependency { // That one names only jobs.
		return c
	}
	bare := *c
	bare.Detail = ""
	bare.Path = ""
	return &bare
}

// Hold says who keeps a job from starting.
type Hold string

// An owner may release only a hold by the user.
const (
	HeldByUser  Hold = "user"
	HeldByAdmin Hold = "admin"
)

// Wait is why and where a job stands in the queue.
type Wait struct {
	Reason   Reason    `json:"reason,omitzero"`
	Start    time.Time `json:"start,omitzero"`    // The estimate; zero when unknown.
	Priority int64     `json:"priority,omitzero"` // Higher goes first; 0 when held.
	Nodes    []string  `json:"nodes,omitzero"`    // Where it is planned, if it has a reserved start.
}

// Reason is Slurm's code for why a job waits, such as "Resources". Package sched lists them.
type Reason string
