package format

import (
	"fmt"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/usage"
)

// ISOTime is the layout in which Slurm prints times by default.
const ISOTime = "2006-01-02T15:04:05"

const day = 24 * time.Hour

// Clock writes a duration as sacct and scontrol do: "00:05:00" or "2-12:00:00".
func Clock(d time.Duration) string { return clockOfSeconds(int64(d / time.Second)) }

// CPUClock is Clock for CPU time, which can be too long for a time.Duration.
func CPUClock(t usage.CPUTime) string { return clockOfSeconds(int64(t / usage.Second)) }

func clockOfSeconds(seconds int64) string {
	if seconds >= int64(day/time.Second) {
		return job.FormatSeconds(seconds)
	}
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// ClockOr writes a time limit with Clock or, if there is no limit, the word that the command has for that.
func ClockOr(limit time.Duration, none string) string {
	if limit <= 0 {
		return none
	}
	return Clock(limit)
}

// Seconds writes a duration as a whole number of seconds.
func Seconds(d time.Duration) string { return Int(d / time.Second) }

// FirstTime returns the first of the times that is not zero.
func FirstTime(times ...time.Time) time.Time {
	for _, t := range times {
		if !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

// StartOfDay is the midnight before t, in t's time zone.
func StartOfDay(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
}

// formatTime writes a time in now's zone, as $SLURM_TIME_FORMAT says: "standard", "relative" or a strftime format.
func formatTime(t, now time.Time, timeFormat string) string {
	t = t.In(now.Location())
	switch {
	case strings.Contains(timeFormat, "%"):
		return strftime(t, timeFormat)
	case timeFormat == "relative":
		return t.Format(relativeLayout(t, now))
	}
	return t.Format(ISOTime)
}

// relativeLayout says less of a time the nearer it is to today.
func relativeLayout(t, now time.Time) string {
	// The rounding allows for the days on which clocks change.
	daysAhead := int(StartOfDay(t).Sub(StartOfDay(now)).Round(day) / day)
	switch {
	case daysAhead == 0:
		return "15:04:05"
	case daysAhead == -1:
		return "Ystday 15:04"
	case daysAhead == 1:
		return "Tomorr 15:04"
	case daysAhead < -365 || daysAhead > 365:
		return "_2 Jan 2006"
	case daysAhead < -1 || daysAhead > 6:
		return "_2 Jan 15:04"
	}
	return "Mon 15:04"
}
