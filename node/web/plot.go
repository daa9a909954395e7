package web

// This file lays out the plots on a job's page, of its memory and its busy CPUs over time. assets/job.html draws them.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/node/report"
)

// This is the area of a plot in the units of its SVG, in which y grows downwards. The template has the same numbers.
const (
	plotWidth  = 500
	plotHeight = 150
)

// maxCurves is as many curves as the style sheet has colours for.
const maxCurves = 6

// plot shows a job's use of one resource, with a curve for each node.
type plot struct {
	Title    string
	Duration string // This labels the right end of the time axis.
	Curves   []curve
	Limits   []limitLine
}

// curve is one node's use of the resource.
type curve struct {
	Node   string
	Points string // This is the points attribute of an SVG polyline.
}

// limitLine is a horizontal line at how much of the resource the job was given on one or more of its nodes.
type limitLine struct {
	Y     float64
	Label string
}

// plottedResource says how to read one resource from a job's report.
type plottedResource struct {
	title string
	used  func(report.Sample) float64
	limit func(report.NodeAlloc) (amount float64, label string)
}

var (
	plottedMemory = plottedResource{
		title: "Memory",
		used:  func(sample report.Sample) float64 { return float64(sample.Memory) },
		limit: func(alloc report.NodeAlloc) (float64, string) { return float64(alloc.Memory), alloc.Memory.String() },
	}
	plottedCPUs = plottedResource{
		title: "Busy CPUs",
		used:  func(sample report.Sample) float64 { return sample.CPULoad },
		limit: func(alloc report.NodeAlloc) (float64, string) { return float64(alloc.CPUs), strconv.Itoa(alloc.CPUs) },
	}
)

// plotsOf plots the nodes on which the job used the most memory. It returns nil if no node has samples.
func plotsOf(j *report.Job) []plot {
	var allocs []report.NodeAlloc
	for _, alloc := range j.Allocs {
		if len(alloc.Samples) > 0 && alloc.Usage != nil {
			allocs = append(allocs, alloc)
		}
	}
	if len(allocs) == 0 {
		return nil
	}
	slices.SortStableFunc(allocs, func(a, b report.NodeAlloc) int {
		return cmp.Compare(b.Usage.PeakMemory, a.Usage.PeakMemory)
	})
	allocs = allocs[:min(len(allocs), maxCurves)]
	return []plot{newPlot(plottedMemory, allocs), newPlot(plottedCPUs, allocs)}
}

func newPlot(resource plottedResource, allocs []report.NodeAlloc) plot {
	axes := axesFor(resource, allocs)
	p := plot{Title: resource.title, Duration: formatSeconds(axes.maxSeconds)}
	for _, alloc := range allocs {
		p.Curves = append(p.Curves, curve{
			Node:   job.Printable(alloc.Node),
			Points: axes.points(resource, alloc.Samples),
		})
		limit, label := resource.limit(alloc)
		line := limitLine{Y: axes.y(limit), Label: label}
		if limit > 0 && !slices.Contains(p.Limits, line) {
			p.Limits = append(p.Limits, line)
		}
	}
	return p
}

// axes is the extent of a plot. Both axes start at zero.
type axes struct {
	maxSeconds float64
	maxAmount  float64
}

// axesFor makes room for every sample and every limit.
func axesFor(resource plottedResource, allocs []report.NodeAlloc) axes {
	a := axes{maxSeconds: 1, maxAmount: 1} // Positions are divided by these, so neither may be zero.
	for _, alloc := range allocs {
		limit, _ := resource.limit(alloc)
		a.maxAmount = max(a.maxAmount, limit)
		for _, sample := range alloc.Samples {
			a.maxAmount = max(a.maxAmount, resource.used(sample))
			a.maxSeconds = max(a.maxSeconds, sample.At)
		}
	}
	return a
}

func (a axes) x(seconds float64) float64 { return plotWidth * seconds / a.maxSeconds }

func (a axes) y(amount float64) float64 { return plotHeight * (1 - amount/a.maxAmount) }

// points draws samples as a staircase. Each covers the time since the one before, so it is a level line over that.
func (a axes) points(resource plottedResource, samples []report.Sample) string {
	var points strings.Builder
	since := 0.0
	for _, sample := range samples {
		y := a.y(resource.used(sample))
		fmt.Fprintf(&points, "%.1f,%.1f %.1f,%.1f ", a.x(since), y, a.x(sample.At), y)
		since = sample.At
	}
	return points.String()
}
