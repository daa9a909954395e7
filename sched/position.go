package sched

import (
	"skerry/job"
)

// position is a job's place in the queue. Its fields decide in the order in which they stand.
type position struct {
	overrides overrides
	tier      tier
	cost      float64 // Lower goes first.
	job       int     // It is an index into pass.jobs, and so rises with the job's id.
}

func (a *position) before(b *position) bool {
	switch {
	case a.overrides != b.overrides:
		return a.overrides.before(b.overrides)
	case a.tier != b.tier:
		return a.tier < b.tier
	case a.cost != b.cost:
		return a.cost < b.cost
	}
	return a.job < b.job
}

// tier is a group of jobs that fair share puts ahead of the next, whatever their costs.
type tier int

const (
	tierOverdue  tier = iota // It has a user's oldest job, once that is overdue.
	tierNewcomer             // It has the oldest job of a user who has nothing running.
	tierOrdinary
	tierSweep // Its jobs go by their owners' usage alone.
)

// The bounds within which an admin's priority and --nice tell jobs apart.
const (
	maxPriority = 1<<32 - 1
	maxNice     = 1<<24 - 1
)

// overrides is what puts a job ahead of others or behind them, whatever fair share says.
type overrides struct {
	priority      int64 // An admin set it, and higher goes first.
	nice          int32 // Lower goes first.
	partitionRank int16 // Higher goes first.
	hasVictims    bool  // Other jobs were preempted for this one, so it must get what they leave.
	preemptible   bool  // Such jobs take only what others leave.
}

func overridesOf(j *job.Job, p *partition) overrides {
	return overrides{
		priority:      min(max(j.Priority, -maxPriority), maxPriority),
		nice:          int32(min(max(j.Request.Nice, -maxNice), maxNice)),
		partitionRank: p.rank,
		preemptible:   p.Preemptible,
	}
}

func (a overrides) before(b overrides) bool {
	switch {
	case a.hasVictims != b.hasVictims:
		return a.hasVictims
	case a.preemptible != b.preemptible:
		return b.preemptible
	case a.priority != b.priority:
		return a.priority > b.priority
	case a.partitionRank != b.partitionRank:
		return a.partitionRank > b.partitionRank
	}
	return a.nice < b.nice
}
