package parse

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"skerry/cli/slurm/format"
	"skerry/internal/testneed"
)

func TestMain(m *testing.M) { testneed.Seeded(m) }

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func TestParseTime(t *testing.T) {
	// Each is read as a time to come, and then as one gone by.
	for text, want := range map[string][2]string{
		"now+90":              {"2026-03-10T12:01:30"},
		"NOW-2days":           {"2026-03-08T12:00:00"},
		"now+1hour":           {"2026-03-10T13:00:00"},
		"16:00":               {"2026-03-10T16:00:00"},
		"4:30 PM":             {"2026-03-10T16:30:00"},
		"9:15:30":             {"2026-03-11T09:15:30", "2026-03-10T09:15:30"},
		"midnight":            {"2026-03-11T00:00:00", "2026-03-10T00:00:00"},
		"teatime tomorrow":    {"2026-03-11T16:00:00"},
		"2027-1-2":            {"2027-01-02T00:00:00"},
		"2026-01-31T09:00":    {"2026-01-31T09:00:00"},
		"2026-01-31 09:00:05": {"2026-01-31T09:00:05"},
		"01/31/26-09:00":      {"2026-01-31T09:00:00"},
		"0131":                {"2027-01-31T00:00:00", "2026-01-31T00:00:00"},
		"12.24":               {"2026-12-24T00:00:00", "2025-12-24T00:00:00"},
		"013126":              {"2026-01-31T00:00:00"},
	} {
		for i, parse := range []Parser[time.Time]{FutureTime(noon), PastTime(noon)} {
			if want[i] == "" {
				want[i] = want[0]
			}
			if got, err := parse(text); err != nil || got.Format(format.ISOTime) != want[i] {
				t.Errorf("%q, reading %d: got %v, %v; want %s", text, i, got, err, want[i])
			}
		}
	}
	for _, text := range []string{
		"", "soon", "now5", "now+", "now+1year", "now+9999999999999weeks", "25:00", "2026-02-30", "31/01/26",
	} {
		if got, err := FutureTime(noon)(text); err == nil {
			t.Errorf("%q gave %v; want an error", text, got)
		}
	}
}

func TestTimesPastTheCalendarAreRefused(t *testing.T) {
	west := noon.In(time.FixedZone("west", -8*3600))
	if _, err := FutureTime(west)("9999-12-31T23:00"); err == nil || !strings.Contains(err.Error(), "9999") {
		t.Errorf("a time in the year 10000 of UTC gave %v", err)
	}
	if _, err := PastTime(west)("9999-12-31"); err != nil {
		t.Error(err)
	}
}

func TestPrintedTimesCanBeReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "seconds"), 0)
		for _, timeFormat := range []string{"standard", "%F %T", "uts%s"} {
			formatter := format.Formatter{Now: noon, TimeFormat: timeFormat}
			if got, err := FutureTime(noon)(formatter.FormatTime(want, "")); err != nil || !got.Equal(want) {
				t.Fatalf("%s: %v became %v, %v", timeFormat, want, got, err)
			}
		}
	})
}

func FuzzParseTime(f *testing.F) {
	for _, text := range []string{"now+1hour", "01/02-3pm", "2026-01-31T09:00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		future, errFuture := FutureTime(noon)(text)
		past, errPast := PastTime(noon)(text)
		if (errFuture == nil) != (errPast == nil) || past.After(future) {
			t.Errorf("%q is %v (%v) to come, but %v (%v) gone by", text, future, errFuture, past, errPast)
		}
	})
}
