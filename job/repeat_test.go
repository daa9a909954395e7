package job

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // The test must not depend on the machine's zones.
)

func repeating(t *testing.T, every Interval, zoneName, start string, length time.Duration) Reservation {
	t.Helper()
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	first, err := time.ParseInLocation("2006-01-02 15:04", start, zone)
	if err != nil {
		t.Fatal(err)
	}
	return Reservation{Start: first, End: first.Add(length), Repeat: NewRepeat(every, first, first.Add(length), zone)}
}

func TestAReservationKeepsItsTimesOnTheWallClock(t *testing.T) {
	for _, c := range []struct {
		every       Interval
		zone, start string
		length      time.Duration
		want        string
	}{
		{Weekly, "Europe/Berlin", "2027-03-23 09:00", 2 * time.Hour, "Mar 30 09:00-11:00, Apr 6 09:00-11:00"},
		{Daily, "America/New_York", "2027-11-05 22:00", 8 * time.Hour, "Nov 6 22:00-06:00, Nov 7 22:00-06:00"},
		{Weekday, "Australia/Sydney", "2027-04-01 09:00", time.Hour, "Apr 2 09:00-10:00, Apr 5 09:00-10:00"},
		{Weekday, "UTC", "2027-04-03 09:00", time.Hour, "Apr 5 09:00-10:00, Apr 6 09:00-10:00"},
		// The clock skips from 02:00 to 03:00 on the 28th, and has 02:30 twice on the 31st of October.
		{Daily, "Europe/Berlin", "2027-03-27 02:30", 2 * time.Hour, "Mar 28 03:30-04:30, Mar 29 02:30-04:30"},
		{Daily, "Europe/Berlin", "2027-03-27 02:30", 30 * time.Minute, "Mar 29 02:30-03:00, Mar 30 02:30-03:00"},
		{Daily, "Europe/Berlin", "2027-10-30 02:30", time.Hour, "Oct 31 02:30-03:30, Nov 1 02:30-03:30"},
	} {
		r := repeating(t, c.every, c.zone, c.start, c.length)
		zone := r.Start.Location()
		var got []string
		for range 2 {
			r = r.AsOf(r.End)
			got = append(got, r.Start.In(zone).Format("Jan 2 15:04-")+r.End.In(zone).Format("15:04"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s from %s in %s comes again at %q, want %s", c.every, c.start, c.zone, got, c.want)
		}
	}
}

func TestAReservationFindsItsTimesYearsLater(t *testing.T) {
	r := repeating(t, Weekly, "Europe/Berlin", "2027-01-05 09:00", 2*time.Hour)
	later := r.AsOf(time.Date(2047, time.July, 1, 0, 0, 0, 0, time.UTC))
	if got := later.Start.In(r.Start.Location()).Format("Mon 2006-01-02 15:04"); got != "Tue 2047-07-02 09:00" {
		t.Errorf("it starts at %s", got)
	}
}

func TestReservationsOverlapAtAnyOfTheirTimes(t *testing.T) {
	class := repeating(t, Weekly, "Europe/Berlin", "2027-01-05 09:00", time.Hour)
	now := class.Start.Add(-time.Hour)
	newYear := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, other := range map[string]Reservation{
		"":           repeating(t, Weekly, "Europe/Berlin", "2027-01-05 10:00", time.Hour),
		"2027-01-12": repeating(t, Weekday, "Europe/Berlin", "2027-01-06 09:30", time.Hour),
		"2027-03-30": repeating(t, Daily, "UTC", "2027-01-01 07:00", time.Hour), // They meet only in summer.
		"2030-01-01": {Start: newYear, End: newYear.Add(day)},
	} {
		got := ""
		if start, found := class.FirstOverlap(other, now); found {
			got = start.Format(time.DateOnly)
		}
		if got != want {
			t.Errorf("the first overlap with %v is %q, want %q", other.Start, got, want)
		}
	}
}

func TestAReservationMayNotOutlastItsInterval(t *testing.T) {
	if err := repeating(t, Daily, "UTC", "2027-01-05 09:00", day).Repeat.Check(); err != nil {
		t.Error(err)
	}
	err := repeating(t, Weekday, "UTC", "2027-01-05 09:00", day+time.Minute).Repeat.Check()
	if err == nil || !strings.Contains(err.Error(), "shorten its Duration") {
		t.Errorf("got %v", err)
	}
}
