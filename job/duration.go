package job

// This file reads and prints lengths of time in Slurm's forms.

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// maxDuration is 100 years. That is a third of what a Duration holds, so the sum of two cannot overflow.
	maxDuration = 36500 * day
	// tooLong stands for any length over maxDuration. The parsers stop there, so that no product or sum overflows.
	tooLong = maxDuration + 1
)

// ParseDuration reads Slurm's forms of a time limit, without rounding: "M", "M:S", "H:M:S", "D-H", "D-H:M" and
// "D-H:M:S". It also reads units, as in "90m", "1h30m" or "2d". Zero, "infinite" and "unlimited" give Unlimited.
func ParseDuration(text string) (time.Duration, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	if lower == "infinite" || lower == "unlimited" || lower == "-1" {
		return Unlimited, nil
	}
	parse := parseClock
	if strings.ContainsAny(lower, "dhms") {
		parse = parseUnits
	}
	duration, ok := parse(lower)
	switch {
	case !ok || duration < 0:
		return 0, fmt.Errorf("%.40q is not a time; write minutes, MM:SS, HH:MM:SS, D-HH or D-HH:MM:SS", text)
	case duration > maxDuration:
		return 0, fmt.Errorf("the time %.40q is over 100 years; write \"unlimited\" for no limit", text)
	case duration == 0:
		return Unlimited, nil
	}
	return duration, nil
}

// parseClock reads Slurm's own forms, in which a number's position gives its unit.
func parseClock(text string) (time.Duration, bool) {
	fields := strings.Split(text, ":")
	days, hours, hasDays := strings.Cut(fields[0], "-")
	var units []time.Duration
	switch {
	case hasDays:
		fields = append([]string{days, hours}, fields[1:]...)
		units = []time.Duration{day, time.Hour, time.Minute, time.Second}
	case len(fields) >= 3:
		units = []time.Duration{time.Hour, time.Minute, time.Second}
	default:
		units = []time.Duration{time.Minute, time.Second}
	}
	if len(fields) > len(units) {
		return 0, false
	}
	var total time.Duration
	for i, field := range fields {
		count, err := strconv.ParseUint(field, 10, 63)
		if err != nil {
			return 0, false
		}
		tooMany := maxDuration/units[i] + 1
		total += min(time.Duration(count), tooMany) * units[i]
		total = min(total, tooLong)
	}
	return total, true
}

// parseUnits reads Go's form of a duration, with an optional count of days before it, as in "2d12h".
func parseUnits(text string) (time.Duration, bool) {
	count, afterDays, hasDays := strings.Cut(text, "d")
	if !hasDays {
		return parseGoDuration(text)
	}
	days, ok := parseClock(count + "-0")
	if !ok || afterDays == "" {
		return days, ok
	}
	rest, ok := parseGoDuration(afterDays)
	return days + rest, ok
}

func parseGoDuration(text string) (time.Duration, bool) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, false
	}
	return min(duration, tooLong), true
}

// FormatDuration writes whole seconds as squeue does: "5:00", "1:30:00" or "2-12:00:00".
func FormatDuration(d time.Duration) string { return FormatSeconds(int64(d / time.Second)) }

// FormatSeconds is FormatDuration for lengths that a Duration may not hold, such as a wide job's CPU time.
func FormatSeconds(seconds int64) string {
	minutes := seconds / 60
	hours := minutes / 60
	days := hours / 24
	switch {
	case days > 0:
		return fmt.Sprintf("%d-%02d:%02d:%02d", days, hours%24, minutes%60, seconds%60)
	case hours > 0:
		return fmt.Sprintf("%d:%02d:%02d", hours, minutes%60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d", minutes, seconds%60)
}
