package report

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Palette colours text, or with false leaves it plain.
type Palette bool

const red, green, yellow, plain = 31, 32, 33, 39

// paint adds the same number of bytes for every colour, so that columns still line up.
func (p Palette) paint(colour int, text string) string {
	if !p {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}

func (p Palette) state(s job.State) string {
	switch {
	case s == job.Completed || s == job.Running:
		return p.paint(green, string(s))
	case s.Ended():
		return p.paint(red, string(s))
	}
	return p.paint(yellow, string(s))
}

// sheet is a page of labelled lines and tables. It makes every cell printable.
type sheet struct {
	strings.Builder
}

// field leaves out a line that has nothing to say.
func (s *sheet) field(label, text string) {
	if text != "" {
		fmt.Fprintf(s, "%-11s %s\n", label, job.Printable(text))
	}
}

func (s *sheet) table(rows [][]string) {
	s.WriteString("\n")
	w := tabwriter.NewWriter(s, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i := range cells {
			cells[i] = job.Printable(cells[i])
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder takes everything.
}

func hosts(names []string) string {
	return topology.Compress(slices.SortedFunc(slices.Values(names), topology.CompareNames))
}

func minute(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func length(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.2fs", seconds)
	}
	return job.FormatSeconds(int64(seconds))
}

func size(b job.Bytes) string {
	if b == 0 {
		return "-"
	}
	return b.String()
}

func percent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }
