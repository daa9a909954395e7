package sched

import (
	"math"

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
	priority    int64 // An admin set it, and higher goes first.
	nice        int32 // Lower goes first.
	hasVictims  bool  // Other jobs were preempted for this one, so it must get what they leave.
	preemptible bool  // Such jobs take only what others leave.
}

func overridesOf(j *job.Job, p *partition) overrides {
	return overrides{
		priority:    min(max(j.Priority, -maxPriority), maxPriority),
		nice:        int32(min(max(j.Request.Nice, -maxNice), maxNice)),
		preemptible: p.Preemptible,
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
	}
	return a.nice < b.nice
}

// The priorities that users see lie in bands of a million. From the bottom, they are for jobs with a positive --nice,
// for the four tiers, for jobs with a negative --nice, and for jobs with an admin's priority.
const (
	bandWidth      = 1_000_000
	topOfTiers     = 5 * bandWidth
	topOfNice      = 10 * bandWidth
	lowestWithNice = 10
	// The priority of a preemptible job is divided by this.
	preemptibleDivisor = 100
)

// priority shows a position as Slurm does, with higher going first. It decides nothing.
func (a *position) priority() int64 {
	nice := int64(a.overrides.nice)
	var shown int64
	switch {
	case a.overrides.priority > 0:
		shown = min(maxPriority-1, topOfNice+a.overrides.priority)
	case a.overrides.priority < 0:
		shown = 1
	case nice > 0:
		shown = max(lowestWithNice, bandWidth-nice)
	case nice < 0:
		shown = min(topOfNice-1, topOfTiers-nice)
	default:
		topOfTier := topOfTiers - int64(a.tier)*bandWidth
		shown = topOfTier - 1 - min(logScale(a.cost), bandWidth-1)
	}
	if a.overrides.preemptible {
		return max(1, shown/preemptibleDivisor)
	}
	return shown
}

// logScale is about 2^14 times the binary logarithm of 1+x. The bits of a float rise with its logarithm, and unlike
// math.Log2 they are the same on every processor.
func logScale(x float64) int64 {
	const droppedBits = 52 - 14 // A float64 has 52 bits below its exponent.
	return int64(math.Float64bits(1+x)-math.Float64bits(1)) >> droppedBits
}
