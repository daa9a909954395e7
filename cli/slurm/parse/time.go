package parse

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"skerry/cli/slurm/format"
)

// FutureTime returns a parser of times to come, in now's time zone. It takes "2026-01-31T09:00", "01/31", "16:00",
// "4pm", "noon", "tomorrow", "now+2days" and the like. A time of day or a date without a year is the next such time.
func FutureTime(now time.Time) Parser[time.Time] {
	return timeParser{now: now}.parse
}

// PastTime is FutureTime for times gone by. A time of day is today's, and a date without a year is the latest one.
func PastTime(now time.Time) Parser[time.Time] {
	return timeParser{now: now, past: true}.parse
}

// HasFourDigitYear reports whether a time can be stored and written as JSON, both in its own zone and in UTC.
func HasFourDigitYear(t time.Time) bool {
	return t.Year() >= 1 && max(t.Year(), t.UTC().Year()) <= 9999
}

// timeParser reads times that may leave out their day or their year.
type timeParser struct {
	now  time.Time
	past bool // What is left out is filled in backwards from now, and not forwards.
}

func (p timeParser) parse(text string) (time.Time, error) {
	t, ok := p.anyForm(strings.ToLower(strings.TrimSpace(text)))
	var advice string
	switch {
	case ok && HasFourDigitYear(t):
		return t, nil
	case ok:
		advice = "it must be within the years 1 to 9999, here and in UTC"
	case p.past:
		advice = "write one like 2026-01-31, 2026-01-31T09:00, today or now-7days"
	default:
		advice = "write one like 2026-01-31T09:00, 16:00, tomorrow or now+2hours"
	}
	return time.Time{}, fmt.Errorf("Invalid time specification %.40q; %s", text, advice)
}

// anyForm tries each form of a time on a text in lower case.
func (p timeParser) anyForm(text string) (time.Time, bool) {
	if offsetText, found := strings.CutPrefix(text, "now"); found {
		offset, ok := parseOffset(strings.ReplaceAll(offsetText, " ", ""))
		return p.now.Add(offset), ok
	}
	if digits, found := strings.CutPrefix(text, "uts"); found { // This is Slurm's form for a Unix time.
		seconds, err := strconv.ParseUint(digits, 10, 36)
		return time.Unix(int64(seconds), 0), err == nil
	}
	if day, ok := p.day(text); ok {
		return day, true
	}
	if timeOfDay, ok := parseTimeOfDay(text); ok {
		t := atTimeOfDay(p.now, timeOfDay)
		if !p.past && t.Before(p.now.Truncate(time.Minute)) {
			t = t.AddDate(0, 0, 1)
		}
		return t, true
	}
	return p.dayAndTime(text)
}

// dayAndTime reads a day and a time of day, in either order, with "t", "-" or a space between them. Those characters
// also occur inside the two parts, so it tries each place.
func (p timeParser) dayAndTime(text string) (time.Time, bool) {
	const maxFirstPart = 32 // This bounds the work on a long text.
	for at, r := range text[:min(len(text), maxFirstPart)] {
		if !strings.ContainsRune("t- ", r) {
			continue
		}
		before := text[:at]
		after := text[at+1:]
		if t, ok := p.combine(before, after); ok {
			return t, true
		}
		if t, ok := p.combine(after, before); ok {
			return t, true
		}
	}
	return time.Time{}, false
}

func (p timeParser) combine(dayText, timeText string) (time.Time, bool) {
	day, isDay := p.day(dayText)
	timeOfDay, isTime := parseTimeOfDay(timeText)
	return atTimeOfDay(day, timeOfDay), isDay && isTime
}

// day reads a date, and returns its midnight.
func (p timeParser) day(text string) (time.Time, bool) {
	today := format.StartOfDay(p.now)
	switch text {
	case "today":
		return today, true
	case "tomorrow":
		return today.AddDate(0, 0, 1), true
	case "yesterday":
		return today.AddDate(0, 0, -1), true
	}
	for _, withYear := range []string{"2006-1-2", "1/2/06", "1/2/2006", "1.2.06", "010206"} {
		if day, err := time.ParseInLocation(withYear, text, today.Location()); err == nil {
			return day, true
		}
	}
	for _, withoutYear := range []string{"1/2", "1.2", "0102"} {
		parsed, err := time.Parse(withoutYear, text)
		if err != nil {
			continue
		}
		day := time.Date(today.Year(), parsed.Month(), parsed.Day(), 0, 0, 0, 0, today.Location())
		switch {
		case p.past && day.After(today):
			day = day.AddDate(-1, 0, 0)
		case !p.past && day.Before(today):
			day = day.AddDate(1, 0, 0)
		}
		return day, true
	}
	return time.Time{}, false
}

// parseOffset reads what may follow "now": "", "+90" or "-2hours". The unit may be abbreviated, or left out.
func parseOffset(text string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	unitName := strings.TrimLeft(text, "+-0123456789")
	count, err := strconv.ParseInt(strings.TrimSuffix(text, unitName), 10, 64)
	hasSign := text[0] == '+' || text[0] == '-'
	if err != nil || !hasSign {
		return 0, false
	}
	units := []struct {
		name   string
		length time.Duration
	}{
		{"seconds", time.Second},
		{"minutes", time.Minute},
		{"hours", time.Hour},
		{"days", 24 * time.Hour},
		{"weeks", 7 * 24 * time.Hour},
	}
	for _, unit := range units {
		if strings.HasPrefix(unit.name, unitName) {
			offset := time.Duration(count) * unit.length
			overflowed := int64(offset/unit.length) != count
			return offset, !overflowed
		}
	}
	return 0, false
}

// parseTimeOfDay returns a time of which only the hour, minute and second mean anything.
func parseTimeOfDay(text string) (time.Time, bool) {
	switch text { // Slurm has these names.
	case "midnight":
		text = "00:00"
	case "elevenses":
		text = "11:00"
	case "noon":
		text = "12:00"
	case "fika":
		text = "15:00"
	case "teatime":
		text = "16:00"
	}
	text = strings.ReplaceAll(text, " ", "")
	for _, layout := range []string{"15:04:05", "15:04", "3:04:05pm", "3:04pm", "3pm"} {
		if timeOfDay, err := time.Parse(layout, text); err == nil {
			return timeOfDay, true
		}
	}
	return time.Time{}, false
}

func atTimeOfDay(day, timeOfDay time.Time) time.Time {
	hour, minute, second := timeOfDay.Clock()
	return time.Date(day.Year(), day.Month(), day.Day(), hour, minute, second, 0, day.Location())
}
