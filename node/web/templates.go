package web

// This file loads the templates of the pages, and has the functions that they call.

import (
	"embed"
	"fmt"
	"html/template"
	"net/url"
	"time"

	"skerry/job"
	"skerry/node/report"
	"skerry/topology"
)

//go:embed assets
var assets embed.FS

// maxRows is how many running jobs, waiting jobs or steps a page lists.
const maxRows = 100

func parseTemplates() *template.Template {
	functions := template.FuncMap{
		"bytes":    func(n int64) job.Bytes { return job.Bytes(n) },
		"counted":  job.Counted,
		"duration": formatSeconds,
		"hosts":    topology.Compress,
		"path":     url.PathEscape,
		"percent":  formatPercent,
		"shade":    shade,
		"text":     job.Printable,
		"time":     formatTime,
	}
	return template.Must(template.New("").Funcs(functions).ParseFS(assets, "assets/*.html"))
}

func formatSeconds(seconds float64) string { return job.FormatSeconds(int64(seconds)) }

func formatPercent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

// formatTime gives a time in the server's zone, and nothing for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2 Jan 15:04")
}

// shade picks one of the style sheet's five shades for a node: 0 only if it is idle, and 4 only if it is full.
func shade(cpus report.Gauge) int64 {
	if cpus.Used == 0 || cpus.Total == 0 {
		return 0
	}
	const partlyFullShades = 3
	return 1 + partlyFullShades*min(cpus.Used, cpus.Total)/cpus.Total
}
