package sched

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

// Snapshot is everything that a decision depends on. Both lists are in the order of their ids.
type Snapshot struct {
	Cluster *Cluster
	// Running has every job with an alloc that is not released, even if the job has ended.
	Running []*job.Job
	Pending []*job.Job
	Ledger  Ledger
}

// findJob returns a job's index in one of a snapshot's lists, or -1.
func findJob(jobs []*job.Job, id job.ID) int {
	at, found := slices.BinarySearchFunc(jobs, id, func(j *job.Job, id job.ID) int { return cmp.Compare(j.ID, id) })
	if !found {
		return -1
	}
	return at
}

// Plan is what a pass decided.
type Plan struct {
	Starts  []Start
	Preempt []Preemption
	// In Waits, a job that starts with no elements of its array left behind has no Reason.
	Waits Waits
	// Wake is when the next pass is due even if nothing happens. If it is zero, time alone changes nothing.
	Wake time.Time
	// HeldMemoryInWay has the names of the nodes whose HeldMemory keeps one of the first jobs in the queue waiting.
	HeldMemoryInWay map[string]bool
}

// Start is the decision to run one job or one element of an array.
type Start struct {
	Job job.ID `json:"job"`
	// Index is the element, if Job stands for the waiting elements of an array.
	Index      *int           `json:"index,omitzero"`
	Partition  string         `json:"partition"`
	TimeLimit  time.Duration  `json:"time_limit,omitzero"`
	Allocation job.Allocation `json:"allocation"`
	// Account, if it is set, replaces the one in the job's request, which was made under other settings.
	Account *string `json:"account,omitzero" format:"2"`
	// CutBy names the reservation that gave the job its TimeLimit, if it had none.
	CutBy string `json:"cut_by,omitzero" format:"2,optional"`
}

// Preemption is the decision to stop one job so that another can start.
type Preemption struct {
	Victim job.Run `json:"victim"`
	For    job.ID  `json:"for"`
}
