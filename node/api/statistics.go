package api

import "time"

// Statistics returns what sdiag prints.
const Statistics Call[None, LeaderStatistics] = "statistics"

// LeaderStatistics is the size of the queue, and what the leader has done. Each element of an array counts as a job.
type LeaderStatistics struct {
	Counters
	Now     time.Time `json:"now"`
	Cluster string    `json:"cluster"`
	Pending int       `json:"pending"`
	Running int       `json:"running"`
}

// Counters counts from the start of the leader's term. Nothing stores it.
type Counters struct {
	Since time.Time `json:"since"`

	Submitted int `json:"submitted"`
	Started   int `json:"started"`
	// As in Slurm, a job has Completed whatever its exit status, and Failed only if its nodes or its launch did.
	Completed int `json:"completed"`
	Cancelled int `json:"cancelled"`
	Failed    int `json:"failed"`

	// The rest is about the scheduler's passes.
	Passes      int           `json:"passes"`
	LastPass    time.Duration `json:"last_pass"`
	LongestPass time.Duration `json:"longest_pass"`
	AllPasses   time.Duration `json:"all_passes"`
	// LastDepth is the waiting jobs that the last pass saw, with an array's as one. AllDepths is their sum.
	LastDepth int `json:"last_depth"`
	AllDepths int `json:"all_depths"`
}
