package job

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxDuration = 36500 * day
)

// ParseDuration reads Slurm's forms of a time limit, unrounded: "M", "M:S",
// "H:M:S", "D-H", "D-H:M" and "D-H:M:S". It also reads units, as in "90m",
// "1h30m" or "2d". Zero, "infinite" and "unlimited" give Unlimited.
func ParseDuration(text string) (time.Duration, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	if lower == "infinite" || lower == "unlimited" || lower == "-1" {
		return Unlimited, nil
	}
	parse := parseClock
	if strings.ContainsAny(lower, "dhms") {
		parse = parseUnits
	}
	d, ok := parse(lower)
	switch {
	case !ok || d < 0:
		return 0, fmt.Errorf("%.40q is not a time; write minutes, MM:SS, HH:MM:SS, D-HH or D-HH:MM:SS", text)
	case d > maxDuration:
		return 0, fmt.Errorf("the time %.40q is over 100 years; write \"unlimited\" for no limit", text)
	case d == 0:
		return Unlimited, nil
	}
	return d, nil
}

func parseClock(text string) (time.Duration, bool) {
	fields := strings.Split(text, ":")
	units := []time.Duration{time.Hour, time.Minute, time.Second}
	if days, hours, found := strings.Cut(fields[0], "-"); found {
		fields = append([]string{days, hours}, fields[1:]...)
		units = append([]time.Duration{day}, units...)
	} else if len(fields) < 3 {
		units = units[1:]
	}
	if len(fields) > len(units) {
		return 0, false
	}
	var total time.Duration
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 63)
		if err != nil {
			return 0, false
		}
		total += min(time.Duration(n), maxDuration/units[i]+1) * units[i]
		total = min(total, maxDuration+1)
	}
	return total, true
}

func parseUnits(text string) (time.Duration, bool) {
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		var ok bool
		days, ok = parseClock(count + "-0")
		if !ok || rest == "" {
			return days, ok
		}
		text = rest
	}
	d, err := time.ParseDuration(text)
	return days + min(d, maxDuration+1), err == nil && d >= 0
}

// FormatDuration writes whole seconds as squeue does: "5:00", "1:30:00" or "2-12:00:00".
func FormatDuration(d time.Duration) string { return FormatSeconds(int64(d / time.Second)) }

// FormatSeconds is FormatDuration for lengths that a Duration may not hold, such as a wide job's CPU time.
func FormatSeconds(s int64) string {
	switch {
	case s >= 86400:
		return fmt.Sprintf("%d-%02d:%02d:%02d", s/86400, s/3600%24, s/60%60, s%60)
	case s >= 3600:
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}
