package chart

// This file lays out the front page's timeline, which has a bar for each of a few running and planned jobs, from its
// start to its time limit.

import (
	"fmt"
	"slices"
	"time"
)

const (
	// intervalsAhead is how many intervals between ticks the timeline shows after now. It shows one before.
	intervalsAhead = 6
	// outlierFactor is how many times as far ahead as the median a bar may end, and still widen the timeline.
	outlierFactor = 5
	// minBarWidth keeps a short job visible.
	minBarWidth = 0.6
	day         = 24 * time.Hour
)

// tickIntervals are the round times that may lie between two ticks, from the shortest to the longest.
var tickIntervals = []time.Duration{
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day,
}

// Booking is when a job runs or is planned to.
type Booking struct {
	Start time.Time
	// Limit is zero for a job that has none.
	Limit     time.Duration
	IsPlanned bool
	// IsDeferred says that its owner chose when it starts, which then tells nothing of how busy the cluster is.
	IsDeferred bool
}

// Timeline has a bar for each booking, in their order.
type Timeline struct {
	Now   float64
	Ticks []Tick
	Bars  []Bar
}

// Bar is one booking on the timeline.
type Bar struct {
	Booking
	Left  float64
	Width float64
	// GoesOn says that it ends beyond the right edge, and IsBeyond that it even starts there.
	GoesOn   bool
	IsBeyond bool
}

// NewTimeline picks a length at which most bars can be read, though a few may not fit.
func NewTimeline(bookings []Booking, now time.Time) Timeline {
	interval := chooseInterval(bookings, now)
	position := func(at time.Time) float64 {
		intervals := 1 + at.Sub(now).Seconds()/interval.Seconds()
		return round(min(full, max(0, full*intervals/(1+intervalsAhead))))
	}
	t := Timeline{Now: position(now)}
	for i := range intervalsAhead {
		ahead := time.Duration(i) * interval
		t.Ticks = append(t.Ticks, Tick{At: position(now.Add(ahead)), Label: tickLabel(ahead)})
	}
	for _, booking := range bookings {
		bar := Bar{Booking: booking, Left: position(booking.Start)}
		right := full
		if booking.Limit > 0 {
			right = position(booking.Start.Add(booking.Limit))
		}
		bar.Width = max(minBarWidth, round(right-bar.Left))
		bar.GoesOn = right == full
		bar.IsBeyond = bar.Left > full-minBarWidth
		t.Bars = append(t.Bars, bar)
	}
	return t
}

// chooseInterval returns the shortest interval between ticks at which all but the outliers fit, or else the longest.
func chooseInterval(bookings []Booking, now time.Time) time.Duration {
	var ends []time.Duration
	for _, booking := range bookings {
		if booking.Limit > 0 && !booking.IsDeferred {
			ends = append(ends, booking.Start.Add(booking.Limit).Sub(now))
		}
	}
	if len(ends) == 0 {
		return time.Hour
	}
	slices.Sort(ends)
	median := ends[(len(ends)-1)/2]
	needed := median
	for _, end := range ends {
		if end/outlierFactor <= median {
			needed = end
		}
	}
	for _, interval := range tickIntervals {
		if needed < intervalsAhead*interval {
			return interval
		}
	}
	return tickIntervals[len(tickIntervals)-1]
}

func tickLabel(ahead time.Duration) string {
	switch {
	case ahead == 0:
		return "now"
	case ahead%day == 0:
		return fmt.Sprintf("+%d d", ahead/day)
	case ahead%(time.Hour/2) == 0 && ahead >= time.Hour:
		return fmt.Sprintf("+%g h", ahead.Hours())
	}
	return fmt.Sprintf("+%g min", ahead.Minutes())
}
