package sched

// Within a pass, a moment is a time.Duration that counts from now.

import (
	"math"
	"time"

	"skerry/job"
)

const (
	// never is the end of whatever has none, and the length of a job without a time limit.
	never time.Duration = math.MaxInt64
	// soon is when the jobs that are already ending have gone. It is later than now, and before any other moment.
	soon time.Duration = 1
)

// orNever reads a time limit, in which zero and job.Unlimited mean none.
func orNever(limit time.Duration) time.Duration {
	if limit <= 0 {
		return never
	}
	return limit
}

// orZero writes a time limit as job.Job keeps it.
func orZero(limit time.Duration) time.Duration {
	if limit == never {
		return 0
	}
	return limit
}

// after adds a length to a moment, and stops at never.
func after(start, length time.Duration) time.Duration { return start + min(length, never-start) }

// timeUntilEnd is how long after some time a reservation ends.
func timeUntilEnd(r *job.Reservation, since time.Time) time.Duration {
	if r.End.IsZero() {
		return never
	}
	return r.End.Sub(since)
}

// expectedEnd is the moment from which what a job holds can be counted on. It is never a guess.
func expectedEnd(now time.Time, j *job.Job) time.Duration {
	// A job that lingers this long past its end may be stuck for good.
	const stuckAfter = 5 * time.Minute
	var end time.Duration
	switch {
	case j.State == job.Running && j.TimeLimit > 0:
		end = j.Started.Sub(now) + j.SuspendedFor + j.TimeLimit
	case j.State != job.Completing:
		return never
	case !j.Ended.IsZero():
		end = j.Ended.Sub(now)
	}
	if end < -stuckAfter {
		return never
	}
	return max(soon, end)
}
