package job

// A reservation that repeats keeps its times on the wall clock. Nodes may differ in their time zones and in the rules
// that they have for those, so the reservation carries the changes of the clock that it was made by.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Interval is how often a reservation comes again. Its text is Slurm's flag.
type Interval string

// The intervals. Weekday is each day from Monday to Friday.
const (
	Daily   Interval = "DAILY"
	Weekday Interval = "WEEKDAY"
	Weekly  Interval = "WEEKLY"
)

// Text completes "It repeats".
func (i Interval) Text() string {
	if i == Weekday {
		return "on weekdays"
	}
	return strings.ToLower(string(i))
}

const (
	week = 7 * day
	// clockYears is how far ahead a reservation knows the changes of its clock.
	clockYears = 25
	// maxClockChanges allows for a zone that changes four times in a year.
	maxClockChanges = 4*clockYears + 1
)

// Repeat says when a reservation comes again.
type Repeat struct {
	Every Interval `json:"every"`
	// Start and End are what the wall clock reads at the first occurrence, written as times in UTC.
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Clock is in the order of time. Its first offset also holds before its own moment.
	Clock []ClockChange `json:"clock"`
}

// ClockChange says that from some moment on, the wall clock is so far ahead of UTC.
type ClockChange struct {
	At     time.Time     `json:"at"`
	Offset time.Duration `json:"offset"`
}

// NewRepeat repeats a period at the same times of the day in a zone.
func NewRepeat(every Interval, start, end time.Time, zone *time.Location) *Repeat {
	r := &Repeat{Every: every}
	last := start.AddDate(clockYears, 0, 0)
	for at := start.In(zone); at.Before(last) && len(r.Clock) < maxClockChanges; {
		_, seconds := at.Zone()
		offset := time.Duration(seconds) * time.Second
		if len(r.Clock) == 0 || r.Clock[len(r.Clock)-1].Offset != offset {
			r.Clock = append(r.Clock, ClockChange{At: at.UTC(), Offset: offset})
		}
		_, next := at.ZoneBounds()
		if next.IsZero() {
			break
		}
		if !next.After(at) { // Go says so on the last day of a leap year, where a zone goes by a rule.
			next = at.Add(day)
		}
		at = next
	}
	r.Start = r.reading(start)
	r.End = r.reading(end)
	return r
}

// Check refuses a repeat that is malformed, or whose occurrences would overlap each other.
func (r *Repeat) Check() error {
	isWild := func(change ClockChange) bool { return change.Offset.Abs() > day }
	length := r.End.Sub(r.Start)
	switch {
	case !slices.Contains([]Interval{Daily, Weekday, Weekly}, r.Every):
		return fmt.Errorf("a reservation cannot repeat %.40q; the flags are DAILY, WEEKDAY and WEEKLY", r.Every)
	case len(r.Clock) == 0 || len(r.Clock) > maxClockChanges || slices.ContainsFunc(r.Clock, isWild):
		return errors.New("the reservation's time zone is malformed")
	case length <= 0:
		return errors.New("by the clock, the reservation would end before it starts; change StartTime or Duration")
	case length > r.step():
		return fmt.Errorf("a %s reservation lasts at most %s; shorten its Duration", r.Every, FormatDuration(r.step()))
	}
	return nil
}

func (r *Repeat) step() time.Duration {
	if r.Every == Weekly {
		return week
	}
	return day
}

// reading is what the wall clock shows at a moment.
func (r *Repeat) reading(moment time.Time) time.Time {
	offset := r.Clock[0].Offset
	for _, change := range r.Clock {
		if change.At.After(moment) {
			break
		}
		offset = change.Offset
	}
	return moment.UTC().Add(offset)
}

// momentOf is when the wall clock first shows a reading. One that the clock skips counts by the offset before that.
func (r *Repeat) momentOf(reading time.Time) time.Time {
	offset := r.Clock[0].Offset
	for _, change := range r.Clock {
		if reading.Before(change.At.Add(max(offset, change.Offset))) {
			break
		}
		offset = change.Offset
	}
	return reading.Add(-offset)
}

// firstEndingAfter returns the first occurrence that is not over at a moment.
func (r *Repeat) firstEndingAfter(moment time.Time) (start, end time.Time) {
	daysInStep := int(r.step() / day)
	// Counting begins a step early, since the clock may have changed meanwhile.
	steps := max(0, int((r.reading(moment).Unix()-r.End.Unix())/int64(r.step().Seconds()))-1)
	for ; ; steps++ {
		begins := r.Start.AddDate(0, 0, steps*daysInStep)
		onWeekend := begins.Weekday() == time.Saturday || begins.Weekday() == time.Sunday
		if r.Every == Weekday && onWeekend && steps > 0 { // As in Slurm, the first is when the admin said.
			continue
		}
		start = r.momentOf(begins)
		end = r.momentOf(r.End.AddDate(0, 0, steps*daysInStep))
		if end.After(moment) && end.After(start) {
			return start, end
		}
	}
}
