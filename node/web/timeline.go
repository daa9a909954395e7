package web

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/report"
)

// timeline's positions are percentages of its width.
type timeline struct {
	Now     float64
	Ticks   []tick
	Bars    []bar
	Partial bool // There are more jobs than bars.
}

type tick struct {
	At    float64
	Label string
}

type bar struct {
	Job         report.Job
	Left, Width float64
	Planned     bool
	Endless     bool // It has no time limit.
}

// maxBars is for running jobs, and again for planned ones.
const maxBars = 12

// newTimeline draws each job up to its time limit, from one tick before now until the last job ends.
func newTimeline(jobs []report.Job, now time.Time) timeline {
	start := func(b bar) time.Time { return cmp.Or(b.Job.Started, b.Job.ExpectedStart) }
	end := func(b bar) time.Time { return start(b).Add(time.Duration(b.Job.TimeLimit) * time.Second) }
	var running, planned []bar
	for _, j := range jobs {
		if j.State != job.Pending {
			running = append(running, bar{Job: j, Endless: j.TimeLimit == 0})
		} else if !j.ExpectedStart.IsZero() {
			j.Started = time.Time{}
			planned = append(planned, bar{Job: j, Endless: j.TimeLimit == 0, Planned: true})
		}
	}
	slices.SortStableFunc(running, func(a, b bar) int { return b.Job.CPUs - a.Job.CPUs })
	slices.SortStableFunc(planned, func(a, b bar) int { return start(a).Compare(start(b)) })
	owner := func(b bar) string { return b.Job.User }
	t := timeline{Bars: slices.Concat(byTurns(running, maxBars, owner), byTurns(planned, maxBars, owner))}
	t.Partial = len(t.Bars) < len(running)+len(planned)

	const ticksAhead = 7
	var step time.Duration
	for _, step = range []time.Duration{5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 12 * time.Hour, 24 * time.Hour} {
		if !slices.ContainsFunc(t.Bars, func(b bar) bool { return end(b).Sub(now) >= ticksAhead*step }) {
			break
		}
	}
	place := func(at time.Time) float64 {
		return min(100, max(0, 100*float64(at.Sub(now)+step)/float64((ticksAhead+1)*step)))
	}
	t.Now = place(now)
	for i := range time.Duration(ticksAhead) {
		label := "now"
		if i > 0 {
			label = "+" + job.FormatDuration(i*step)
			label = label[:len(label)-len(":00")]
			if i*step < time.Hour {
				label += " min"
			}
		}
		t.Ticks = append(t.Ticks, tick{place(now.Add(i * step)), label})
	}
	for i, b := range t.Bars {
		const thinnest = 0.4
		left := min(place(start(b)), 100-thinnest)
		right := place(end(b))
		if b.Endless {
			right = 100
		}
		t.Bars[i].Left, t.Bars[i].Width = left, max(thinnest, right-left)
	}
	return t
}
