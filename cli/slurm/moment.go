package slurm

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const isoLayout = "2006-01-02T15:04:05"

// ParseTime reads a moment as Slurm's commands take it, in now's time zone:
// "2026-01-31T09:00", "01/31", "16:00", "4pm", "noon", "tomorrow" or "now-2days".
// A time of day alone is the next such time or, with past, today's.
func ParseTime(text string, now time.Time, past bool) (time.Time, error) {
	t, ok := parseMoment(strings.ToLower(strings.TrimSpace(text)), now, past)
	if ok && !inCalendar(t) {
		const advice = "it must be within the years 1 to 9999, here and in UTC"
		return time.Time{}, fmt.Errorf("Invalid time specification %.40q; %s", text, advice)
	}
	if ok {
		return t, nil
	}
	examples := "2026-01-31T09:00, 16:00, tomorrow or now+2hours"
	if past {
		examples = "2026-01-31, 2026-01-31T09:00, today or now-7days"
	}
	return time.Time{}, fmt.Errorf("Invalid time specification %.40q; write one like %s", text, examples)
}

// inCalendar reports a time whose year has four digits, as records and JSON need, in its own zone and in UTC.
func inCalendar(t time.Time) bool { return t.Year() >= 1 && max(t.Year(), t.UTC().Year()) <= 9999 }

func parseMoment(text string, now time.Time, past bool) (time.Time, bool) {
	if offset, found := strings.CutPrefix(text, "now"); found {
		d, ok := parseOffset(strings.ReplaceAll(offset, " ", ""))
		return now.Add(d), ok
	}
	if digits, found := strings.CutPrefix(text, "uts"); found {
		seconds, err := strconv.ParseUint(digits, 10, 36)
		return time.Unix(int64(seconds), 0), err == nil
	}
	if day, ok := parseDay(text, now, past); ok {
		return day, true
	}
	if clock, ok := parseTimeOfDay(text); ok {
		t := atTimeOfDay(now, clock)
		if !past && t.Before(now.Truncate(time.Minute)) {
			t = t.AddDate(0, 0, 1)
		}
		return t, true
	}
	// Otherwise it is a day and a time of day, in either order.
	for at, r := range text[:min(len(text), 32)] {
		if !strings.ContainsRune("t- ", r) {
			continue
		}
		for _, parts := range [][2]string{{text[:at], text[at+1:]}, {text[at+1:], text[:at]}} {
			day, isDay := parseDay(parts[0], now, past)
			if clock, isClock := parseTimeOfDay(parts[1]); isDay && isClock {
				return atTimeOfDay(day, clock), true
			}
		}
	}
	return time.Time{}, false
}

// parseOffset reads "", "+90" or "-2hours".
func parseOffset(text string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	name := strings.TrimLeft(text, "+-0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(text, name), 10, 64)
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"seconds", time.Second}, {"minutes", time.Minute}, {"hours", time.Hour}, {"days", 24 * time.Hour}, {"weeks", 7 * 24 * time.Hour}} {
		if strings.HasPrefix(unit.name, name) {
			d := time.Duration(count) * unit.size
			return d, err == nil && (text[0] == '+' || text[0] == '-') && int64(d/unit.size) == count
		}
	}
	return 0, false
}

func parseDay(text string, now time.Time, past bool) (time.Time, bool) {
	today := atTimeOfDay(now, time.Time{})
	switch text {
	case "today":
		return today, true
	case "tomorrow":
		return today.AddDate(0, 0, 1), true
	case "yesterday":
		return today.AddDate(0, 0, -1), true
	}
	for _, layout := range []string{"2006-1-2", "1/2/06", "1/2/2006", "1.2.06", "010206"} {
		if day, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return day, true
		}
	}
	for _, layout := range []string{"1/2", "1.2", "0102"} {
		parsed, err := time.Parse(layout, text)
		day := time.Date(now.Year(), parsed.Month(), parsed.Day(), 0, 0, 0, 0, now.Location())
		switch {
		case err != nil:
			continue
		case past && day.After(today):
			day = day.AddDate(-1, 0, 0)
		case !past && day.Before(today):
			day = day.AddDate(1, 0, 0)
		}
		return day, true
	}
	return time.Time{}, false
}

func parseTimeOfDay(text string) (time.Time, bool) {
	if hour, named := map[string]int{"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}[text]; named {
		return time.Time{}.Add(time.Duration(hour) * time.Hour), true
	}
	for _, layout := range []string{"15:04:05", "15:04", "3:04:05pm", "3:04pm", "3pm"} {
		if clock, err := time.Parse(layout, strings.ReplaceAll(text, " ", "")); err == nil {
			return clock, true
		}
	}
	return time.Time{}, false
}

func atTimeOfDay(day, clock time.Time) time.Time {
	return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, day.Location())
}

// formatMoment writes a time as $SLURM_TIME_FORMAT says: "standard", "relative" or a strftime format.
func formatMoment(t, now time.Time, format string) string {
	t = t.In(now.Location())
	switch {
	case strings.Contains(format, "%"):
		return strftime(t, format)
	case format != "relative":
		return t.Format(isoLayout)
	}
	switch days := int(atTimeOfDay(t, time.Time{}).Sub(atTimeOfDay(now, time.Time{})).Round(24*time.Hour) / (24 * time.Hour)); {
	case days == 0:
		return t.Format("15:04:05")
	case days == -1:
		return t.Format("Ystday 15:04")
	case days == 1:
		return t.Format("Tomorr 15:04")
	case days < -365 || days > 365:
		return t.Format("_2 Jan 2006")
	case days < -1 || days > 6:
		return t.Format("_2 Jan 15:04")
	}
	return t.Format("Mon 15:04")
}

func strftime(t time.Time, format string) string {
	const letters = "aAbBcdDeFhHIjmMpPrRSTxXyYzZ"
	layouts := [len(letters)]string{
		"Mon", "Monday", "Jan", "January", time.ANSIC, "02", "01/02/06", "_2", time.DateOnly, "Jan", "15", "03", "002", "01", "04",
		"PM", "pm", "03:04:05 PM", "15:04", "05", time.TimeOnly, "01/02/06", time.TimeOnly, "06", "2006", "-0700", "MST",
	}
	var text strings.Builder
	for {
		before, after, _ := strings.Cut(format, "%")
		text.WriteString(before)
		if after == "" {
			return text.String()
		}
		switch at := strings.IndexByte(letters, after[0]); {
		case at >= 0:
			text.WriteString(t.Format(layouts[at]))
		case after[0] == 's':
			text.WriteString(strconv.FormatInt(t.Unix(), 10))
		case after[0] == 'k':
			fmt.Fprintf(&text, "%2d", t.Hour())
		case after[0] == '%':
			text.WriteByte('%')
		default:
			text.WriteString("%" + after[:1])
		}
		format = after[1:]
	}
}
