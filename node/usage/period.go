package usage

import (
	"time"

	"skerry/job"
)

// Period is the time from Start up to End. A zero Start is the beginning of time.
type Period struct {
	Start time.Time
	End   time.Time
}

// periodOfRun returns the time from a run's start to its end, or to now if it has not ended.
// It reports false for a job that has not started or is waiting again.
func periodOfRun(j *job.Job, now time.Time) (Period, bool) {
	if j.Started.IsZero() || j.State == job.Pending {
		return Period{}, false
	}
	if j.Ended.IsZero() {
		return Period{Start: j.Started, End: now}, true
	}
	return Period{Start: j.Started, End: j.Ended}, true
}

// intersect returns the time that lies in both periods. If there is none, the result ends before it starts.
func (p Period) intersect(other Period) Period {
	if other.Start.After(p.Start) {
		p.Start = other.Start
	}
	if other.End.Before(p.End) {
		p.End = other.End
	}
	return p
}

// Overlap returns how much of the time from start to end lies in the period.
func (p Period) Overlap(start, end time.Time) time.Duration {
	common := p.intersect(Period{Start: start, End: end})
	return max(0, common.End.Sub(common.Start))
}
