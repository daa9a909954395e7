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

// Explanation is why a job waits, in full.
type Explanation struct {
	Wait job.Wait `json:"wait"`
	// Lines are a few plain sentences: the need, what stands in the way, the start, and what would start now.
	Lines    []string     `json:"lines"`
	Islands  []IslandRoom `json:"islands,omitzero"`
	Blockers []job.ID     `json:"blockers,omitzero"`
	// Planned is where it would run, when that is known.
	Planned   job.Allocation `json:"planned,omitzero"`
	Partition string         `json:"partition,omitzero"`
}

// IslandRoom is what one island has free for a job.
type IslandRoom struct {
	Name      string     `json:"name"`
	Nodes     int        `json:"nodes"`
	IdleNodes int        `json:"idle_nodes"`
	Free      job.Amount `json:"free"` // Nodes and Tasks count only what this job could use.
	Start     time.Time  `json:"start,omitzero"`
	Blockers  []job.ID   `json:"blockers,omitzero"`
}

// Standing is one user's recent usage, for sshare and sprio.
type Standing struct {
	User string `json:"user"`
	UID  uint32 `json:"uid"`
	// Usage is decayed CPU-seconds, with each job charged by its largest fraction of CPUs, memory and GPUs.
	Usage    float64 `json:"usage"`
	Fraction float64 `json:"fraction"` // Of everyone's usage.
}
