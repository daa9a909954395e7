package slurm

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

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
		for i, past := range []bool{false, true} {
			if want[i] == "" {
				want[i] = want[0]
			}
			if got, err := ParseTime(text, noon, past); err != nil || got.Format(isoLayout) != want[i] {
				t.Errorf("ParseTime(%q, past %v) = %v, %v; want %s", text, past, got, err, want[i])
			}
		}
	}
	for _, text := range []string{"", "soon", "now5", "now+", "now+1year", "now+9999999999999weeks", "25:00", "2026-02-30", "31/01/26"} {
		if got, err := ParseTime(text, noon, false); err == nil {
			t.Errorf("ParseTime(%q) = %v; want an error", text, got)
		}
	}
}

func TestPrintedTimesCanBeReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "seconds"), 0)
		for _, format := range []string{"standard", "%F %T", "uts%s"} {
			if got, err := ParseTime(formatMoment(want, noon, format), noon, false); err != nil || !got.Equal(want) {
				t.Fatalf("%s: %v became %v, %v", format, want, got, err)
			}
		}
	})
}

func TestRelativeTimes(t *testing.T) {
	for days, want := range map[int]string{0: "12:00:00", -1: "Ystday 12:00", 1: "Tomorr 12:00", 3: "Fri 12:00", -5: " 5 Mar 12:00", 400: "14 Apr 2027"} {
		same(t, want, formatMoment(noon.AddDate(0, 0, days), noon, "relative"), want)
	}
}

func FuzzParseTime(f *testing.F) {
	for _, text := range []string{"now+1hour", "01/02-3pm", "2026-01-31T09:00"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		future, errFuture := ParseTime(text, noon, false)
		past, errPast := ParseTime(text, noon, true)
		if (errFuture == nil) != (errPast == nil) || past.After(future) {
			t.Errorf("%q is %v (%v) to come, but %v (%v) gone by", text, future, errFuture, past, errPast)
		}
	})
}
