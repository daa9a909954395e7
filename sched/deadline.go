package sched

import (
	"time"

	"skerry/job"
)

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

// cutToDeadline shortens the time limit of a job that starts now, and the least that it accepts, to end by its deadline.
func cutToDeadline(now time.Time, j *job.Job, limit, shortest time.Duration) (time.Duration, time.Duration) {
	if j.Request.Deadline.IsZero() {
		return limit, shortest
	}
	left := max(time.Second, j.Request.Deadline.Sub(now).Truncate(time.Second))
	return min(limit, left), min(shortest, left)
}
