package format

import (
	"testing"
	"time"
)

func TestRelativeTimes(t *testing.T) {
	noon := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for days, want := range map[int]string{
		0: "12:00:00", -1: "Ystday 12:00", 1: "Tomorr 12:00", 3: "Fri 12:00", -5: " 5 Mar 12:00", 400: "14 Apr 2027",
	} {
		if got := formatTime(noon.AddDate(0, 0, days), noon, "relative"); got != want {
			t.Errorf("in %d days: got %q, want %q", days, got, want)
		}
	}
}
