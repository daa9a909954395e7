package web

// This file lays out the front page's timeline, which has a bar for each of a few running and planned jobs, from its
// start to its time limit. assets/cluster.html draws it. All positions are percentages of its width.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/report"
)

const (
	// maxBars is how many running jobs are drawn, and again how many planned ones.
	maxBars = 12
	// intervalsAhead is how many intervals between ticks the timeline shows after now. It shows one before.
	intervalsAhead = 7

	fullWidth = 100.0
	// minBarWidth keeps a short job visible, and one that starts beyond the right edge.
	minBarWidth = 0.4
)

// tickIntervals are the round times that may lie between two ticks, from the shortest to the longest.
var tickIntervals = []time.Duration{
	5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// timeline is the chart as the template needs it.
type timeline struct {
	Now     float64 // This is the position of the present.
	Ticks   []tick
	Bars    []bar
	Partial bool // There are more jobs than bars.
}

// tick is a labelled position on the time axis.
type tick struct {
	At    float64
	Label string
}

// bar is one job on the timeline.
type bar struct {
	Job       report.Job
	Left      float64
	Width     float64
	Planned   bool // The job is waiting, and the bar begins at its planned start.
	Unlimited bool // The job has no time limit, and the bar runs to the right edge.
}

func (b bar) start() time.Time {
	if b.Planned || b.Job.Started.IsZero() {
		return b.Job.ExpectedStart
	}
	return b.Job.Started
}

func (b bar) end() time.Time { return b.start().Add(time.Duration(b.Job.TimeLimit) * time.Second) }

func newTimeline(jobs []report.Job, now time.Time) timeline {
	var t timeline
	t.Bars, t.Partial = chooseBars(jobs)
	axis := timeAxis{now: now, interval: chooseInterval(t.Bars, now)}
	t.Now = axis.position(now)
	for i := range intervalsAhead {
		ahead := time.Duration(i) * axis.interval
		t.Ticks = append(t.Ticks, tick{At: axis.position(now.Add(ahead)), Label: tickLabel(ahead)})
	}
	for i := range t.Bars {
		axis.place(&t.Bars[i])
	}
	return t
}

// chooseBars picks the largest running jobs and the earliest planned ones, and reports whether it left any out.
// A waiting job with no planned start has no place on the timeline.
func chooseBars(jobs []report.Job) (bars []bar, partial bool) {
	var running, planned []bar
	for _, j := range jobs {
		b := bar{Job: j, Unlimited: j.TimeLimit == 0}
		if j.State != job.Pending {
			running = append(running, b)
		} else if !j.ExpectedStart.IsZero() {
			b.Planned = true
			planned = append(planned, b)
		}
	}
	slices.SortStableFunc(running, func(a, b bar) int { return cmp.Compare(b.Job.CPUs, a.Job.CPUs) })
	slices.SortStableFunc(planned, func(a, b bar) int { return a.start().Compare(b.start()) })

	owner := func(b bar) string { return b.Job.User }
	bars = slices.Concat(keepRoundRobin(running, maxBars, owner), keepRoundRobin(planned, maxBars, owner))
	return bars, len(bars) < len(running)+len(planned)
}

// chooseInterval returns the shortest interval between ticks at which every bar fits, or else the longest.
func chooseInterval(bars []bar, now time.Time) time.Duration {
	for _, interval := range tickIntervals {
		endsTooLate := func(b bar) bool { return b.end().Sub(now) >= intervalsAhead*interval }
		if !slices.ContainsFunc(bars, endsTooLate) {
			return interval
		}
	}
	return tickIntervals[len(tickIntervals)-1]
}

// tickLabel gives a time ahead of now without its seconds, such as "+15 min" or "+2:00".
func tickLabel(ahead time.Duration) string {
	if ahead == 0 {
		return "now"
	}
	label := "+" + strings.TrimSuffix(job.FormatDuration(ahead), ":00")
	if ahead < time.Hour {
		label += " min"
	}
	return label
}

// timeAxis runs from one interval before now to intervalsAhead of them after it.
type timeAxis struct {
	now      time.Time
	interval time.Duration
}

// position returns where a time lies. A time beyond either end lies on that end.
func (a timeAxis) position(at time.Time) float64 {
	sinceLeftEdge := at.Sub(a.now) + a.interval
	length := (1 + intervalsAhead) * a.interval
	position := fullWidth * float64(sinceLeftEdge) / float64(length)
	return min(fullWidth, max(0, position))
}

// place sets a bar's position and width.
func (a timeAxis) place(b *bar) {
	b.Left = min(a.position(b.start()), fullWidth-minBarWidth)
	right := a.position(b.end())
	if b.Unlimited {
		right = fullWidth
	}
	b.Width = max(minBarWidth, right-b.Left)
}
