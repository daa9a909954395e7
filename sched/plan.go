package sched

import (
	"time"

	"skerry/job"
)

// Plan is what a pass decided.
type Plan struct {
	Starts  []Start
	Preempt []Preemption
	// Waits has an entry for each of the snapshot's Pending, in the same order.
	// That of a job which starts, with no elements left behind, has no Reason.
	Waits []job.Wait
	// Wake is when time alone could change the plan; zero if never.
	Wake time.Time
}

// Start is the decision to run one job or one element of an array.
type Start struct {
	Job        job.ID         `json:"job"`
	Index      *int           `json:"index,omitzero"` // The element, when Job is an array's shared record.
	Partition  string         `json:"partition"`
	TimeLimit  time.Duration  `json:"time_limit,omitzero"`
	Allocation job.Allocation `json:"allocation"`
}

// Preemption is the decision to stop one job so that another can start.
type Preemption struct {
	Victim job.Run `json:"victim"`
	For    job.ID  `json:"for"`
}
