package report

// This file has the layout and the formats of values that the texts of all reports have in common.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"skerry/job"
	"skerry/topology"
)

// page builds the text of `skerry show` from labelled lines and tables. Its methods make what they are given safe
// for a terminal, but what is written straight to the Builder must be safe already.
type page struct {
	strings.Builder
}

// field writes a labelled line, unless the text is empty.
func (p *page) field(label, text string) {
	if text != "" {
		fmt.Fprintf(p, "%-11s %s\n", label, job.Printable(text))
	}
}

// commandFields writes how and where a job or an array was submitted.
func (p *page) commandFields(submitLine, command, workDir string) {
	p.field("Command", cmp.Or(submitLine, command))
	p.field("Directory", workDir)
}

// table writes an empty line and a table. It changes the cells that it is given.
func (p *page) table(lines [][]string) {
	for _, cells := range lines {
		for i := range cells {
			cells[i] = job.Printable(cells[i])
		}
	}
	p.WriteString("\n")
	writeTable(&p.Builder, lines)
}

// writeTable lines up cells in columns. It writes them as they are, so they may be painted.
func writeTable(b *strings.Builder, lines [][]string) {
	const columnGap = 2
	w := tabwriter.NewWriter(b, 0, 0, columnGap, ' ', 0)
	for _, cells := range lines {
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // Writing to a Builder never fails.
}

// firstItems returns at most limit items from the front of a list, and how many that leaves out.
func firstItems[T any](items []T, limit int) (shown []T, omitted int) {
	shown = items[:min(len(items), limit)]
	return shown, len(items) - len(shown)
}

// hostList sorts names and compresses them, as in "n[1-4]".
func hostList(names []string) string {
	return topology.Compress(slices.SortedFunc(slices.Values(names), topology.CompareNames))
}

// shortHostList is hostList for a narrow column. It cuts a long list, and then says how many nodes it has.
func shortHostList(names []string) string {
	const maxWidth = 28
	text := hostList(names)
	if len(text) <= maxWidth {
		return text
	}
	return fmt.Sprintf("%s... (%d)", text[:maxWidth-len("... (999)")], len(names))
}

// formatToMinute gives the local date and time without the seconds.
func formatToMinute(t time.Time) string {
	return t.Local().Format("2006-01-02 15:04")
}

// formatTime gives the local date and time, or nothing for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// formatSeconds gives a length of time as Slurm does, but with hundredths of a second if it is under a minute.
func formatSeconds(seconds float64) string {
	if seconds < time.Minute.Seconds() {
		return fmt.Sprintf("%.2fs", seconds)
	}
	return job.FormatSeconds(int64(seconds))
}

// formatSize gives a dash for zero, which means that nothing was asked for or measured.
func formatSize(size job.Bytes) string {
	if size == 0 {
		return "-"
	}
	return size.String()
}

func formatPercent(fraction float64) string {
	return fmt.Sprintf("%.0f%%", 100*fraction)
}
