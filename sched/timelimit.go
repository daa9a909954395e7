package sched

import (
	"time"

	"skerry/job"
)

// timeRange is how long a job may be given. Either length may be never.
type timeRange struct {
	limit    time.Duration // It gets this much if it can.
	shortest time.Duration // With --time-min it accepts as little as this, in order to start sooner.
}

func (p *partition) maxTime() time.Duration { return orNever(p.MaxTime) }

// timeFor applies the partition's default to a job. The limit may be over the partition's maximum, unless --time-min
// lets it be cut to that.
func (p *partition) timeFor(j *job.Job) timeRange {
	limit := orNever(j.Request.TimeLimit)
	if j.Request.TimeLimit == 0 {
		limit = min(orNever(p.DefaultTime), p.maxTime())
	}
	shortest := j.Request.TimeMin
	if shortest <= 0 || shortest > p.maxTime() {
		return timeRange{limit: limit, shortest: limit}
	}
	limit = min(limit, p.maxTime())
	return timeRange{limit: limit, shortest: min(shortest, limit)}
}

// cutToDeadline shortens the range so that a job which starts now ends by its deadline.
func (r timeRange) cutToDeadline(now time.Time, j *job.Job) timeRange {
	if j.Request.Deadline.IsZero() {
		return r
	}
	left := max(time.Second, j.Request.Deadline.Sub(now).Truncate(time.Second))
	return timeRange{limit: min(r.limit, left), shortest: min(r.shortest, left)}
}

// MissesDeadline reports whether a job that started then would have less time than it asked for.
// One that asked for no time in particular takes what is left, as long as that is a second.
func MissesDeadline(start time.Time, j *job.Job) bool {
	r := &j.Request
	least := max(time.Second, r.TimeLimit)
	if r.TimeMin > 0 {
		least = r.TimeMin
	}
	return !r.Deadline.IsZero() && r.Deadline.Sub(start) < least
}

// timeWaited is how long a job has waited since it could first have started.
func timeWaited(now time.Time, j *job.Job) time.Duration {
	since := j.Submitted
	if j.Request.Begin.After(since) {
		since = j.Request.Begin
	}
	return max(0, now.Sub(since))
}
