// Package chart lays out the web page's charts, which the templates of package page then draw as SVG.
//
// Every position is a percentage of a chart's width or height, in which y grows downwards. So a chart fills any
// window, while its text keeps its size.
package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// full is a chart's whole width or height.
const full = 100.0

// Scale is an axis of amounts that starts at zero.
type Scale struct {
	top   float64
	Ticks []Tick
}

// Tick is a labelled position on an axis.
type Tick struct {
	At    float64
	Label string
}

// NewScale ends at the limit if that has room for the peak, and otherwise at a round amount above the peak.
func NewScale(peak, limit float64, format func(float64) string) Scale {
	s := Scale{top: limit}
	if peak > limit || limit <= 0 {
		s.top = roundUp(peak)
	}
	for _, amount := range []float64{0, s.top / 2, s.top} {
		s.Ticks = append(s.Ticks, Tick{At: s.y(amount), Label: format(amount)})
	}
	return s
}

// roundUp returns an amount whose half is round too.
func roundUp(amount float64) float64 {
	if amount <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(amount)))
	for _, factor := range []float64{1, 1.2, 1.6, 2, 3, 4, 5, 6, 8} {
		if factor*power >= amount {
			return factor * power
		}
	}
	return 10 * power
}

func (s Scale) y(amount float64) float64 { return round(full * (1 - amount/s.top)) }

// round keeps a position short in the page's text.
func round(position float64) float64 { return math.Round(position*100) / 100 }

// Series is how much of a resource something had over time.
type Series struct {
	Name string
	// Limit is the most that it could have had, or zero.
	Limit  float64
	Levels []Level
}

// Level is an amount that held from the level before until a time, which counts from zero in any unit.
type Level struct {
	Until  float64
	Amount float64
}

// Plot has a curve for each of some series.
type Plot struct {
	Title string
	Scale
	Curves []Curve
	Limits []Tick
	// Length is the time at its right end.
	Length float64
}

// Curve is a series as a staircase. Points is the attribute of an SVG polyline.
type Curve struct {
	Name   string
	Points string
}

// NewPlot makes room for every level and every limit.
func NewPlot(title string, all []Series, format func(float64) string) Plot {
	p := Plot{Title: title, Length: 1} // Times are divided by the length.
	var peak, limit float64
	for _, series := range all {
		limit = max(limit, series.Limit)
		for _, level := range series.Levels {
			peak = max(peak, level.Amount)
			p.Length = max(p.Length, level.Until)
		}
	}
	const tolerance = 1.02 // A measure may pass its limit by a little, which should not halve the plot.
	if peak < tolerance*limit {
		peak = min(peak, limit)
	}
	p.Scale = NewScale(peak, limit, format)
	for _, series := range all {
		p.Curves = append(p.Curves, Curve{Name: series.Name, Points: p.points(series.Levels)})
		line := Tick{At: p.y(series.Limit), Label: format(series.Limit)}
		if series.Limit > 0 && !slices.Contains(p.Limits, line) {
			p.Limits = append(p.Limits, line)
		}
	}
	return p
}

// points begins and ends at zero, so that the area beneath can be filled.
func (p Plot) points(levels []Level) string {
	var points strings.Builder
	x := 0.0
	fmt.Fprintf(&points, "0,%g", full)
	for _, level := range levels {
		y := max(0, p.y(level.Amount))
		fmt.Fprintf(&points, " %g,%g", x, y)
		x = round(full * level.Until / p.Length)
		fmt.Fprintf(&points, " %g,%g", x, y)
	}
	fmt.Fprintf(&points, " %g,%g", x, full)
	return points.String()
}
