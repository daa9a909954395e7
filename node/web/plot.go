package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/report"
)

// The area of a plot, in the units of its SVG.
const plotWidth, plotHeight = 500, 150

// maxCurves is as many as the style sheet has colours for.
const maxCurves = 6

type plot struct {
	Title, Length string
	Curves        []curve
	Limits        []limit
}

type curve struct{ Node, Points string }

type limit struct {
	Y     float64
	Label string
}

// plotsOf plots the nodes on which the job used the most memory.
func plotsOf(j *report.Job) []plot {
	shares := slices.DeleteFunc(slices.Clone(j.Shares), func(s report.Share) bool { return len(s.Samples) == 0 || s.Usage == nil })
	if len(shares) == 0 {
		return nil
	}
	slices.SortStableFunc(shares, func(a, b report.Share) int { return cmp.Compare(b.Usage.PeakMemory, a.Usage.PeakMemory) })
	shares = shares[:min(len(shares), maxCurves)]
	return []plot{
		newPlot("Memory", shares, func(s report.Sample) float64 { return float64(s.Memory) },
			func(s report.Share) (float64, string) { return float64(s.Memory), s.Memory.String() }),
		newPlot("Busy CPUs", shares, func(s report.Sample) float64 { return s.CPULoad },
			func(s report.Share) (float64, string) { return float64(s.CPUs), fmt.Sprint(s.CPUs) }),
	}
}

func newPlot(title string, shares []report.Share, value func(report.Sample) float64, limitOf func(report.Share) (float64, string)) plot {
	top := 1.0
	end := 1.0
	for _, share := range shares {
		most, _ := limitOf(share)
		top = max(top, most)
		for _, s := range share.Samples {
			top = max(top, value(s))
			end = max(end, s.At)
		}
	}
	y := func(v float64) float64 { return plotHeight * (1 - v/top) }
	p := plot{Title: title, Length: length(end)}
	for _, share := range shares {
		var points strings.Builder
		from := 0.0
		for _, s := range share.Samples { // A sample covers the time since the one before, so it is a level.
			fmt.Fprintf(&points, "%.1f,%.1f %.1f,%.1[2]f ", plotWidth*from/end, y(value(s)), plotWidth*s.At/end)
			from = s.At
		}
		p.Curves = append(p.Curves, curve{job.Printable(share.Node), points.String()})
		if most, label := limitOf(share); !slices.Contains(p.Limits, limit{y(most), label}) {
			p.Limits = append(p.Limits, limit{y(most), label})
		}
	}
	return p
}
