package parse

import (
	"time"

	"skerry/job"
)

// Seconds reads a whole number of seconds.
func Seconds(text string) (time.Duration, error) {
	seconds, err := WholeNumber(text)
	return time.Duration(seconds) * time.Second, err
}

// TimeLimit reads a time limit, and rounds it up to whole minutes as Slurm does. It may return job.Unlimited.
func TimeLimit(text string) (time.Duration, error) {
	limit, err := job.ParseDuration(text)
	if limit > 0 {
		limit = (limit + time.Minute - 1).Truncate(time.Minute)
	}
	return limit, err
}

// UnlimitedAsZero adapts a parser of durations to a field in which "unlimited" is the same as no value.
func UnlimitedAsZero(parse Parser[time.Duration]) Parser[time.Duration] {
	return func(text string) (time.Duration, error) {
		duration, err := parse(text)
		return max(0, duration), err
	}
}
