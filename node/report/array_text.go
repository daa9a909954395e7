package report

import (
	"cmp"
	"fmt"
	"strings"

	"skerry/job"
)

// Text is the summary for a terminal or a mail.
func (a Array) Text(p Palette) string {
	var s sheet
	fmt.Fprintf(&s, "Array %d (%s) of %s: %s\n\n", a.ID, job.Printable(a.Name), job.Printable(a.User), a.size())
	s.field("Command", cmp.Or(a.SubmitLine, a.Command))
	s.field("Directory", a.WorkDir)
	for _, line := range a.Unread {
		s.field("Not read", line)
	}
	if a.Elapsed != nil {
		s.field("Time", a.Elapsed.text(length))
		s.field("Peak memory", a.PeakMemory.text(func(b float64) string { return job.Bytes(b).String() }))
		s.field("Efficiency", fmt.Sprintf("%s of the CPUs, %s of the memory", percent(a.Efficiency.CPU), percent(a.Efficiency.Memory)))
	}
	if a.Advice != nil {
		s.field("Next time", a.Advice.Options)
	}
	if a.Failed != "" {
		s.field("Run again", "--array="+a.Failed)
	}
	for _, g := range a.States {
		fmt.Fprintf(&s, "\n%d %s: %s", g.Count, p.state(g.State), abridged(g.Indexes))
		if g.Example != nil {
			s.WriteString("\n  " + job.Printable(g.Example.Sentence))
		}
	}
	return s.String() + "\n"
}

func (a Array) size() string {
	if a.Elements < a.submitted {
		return fmt.Sprintf("%d of its %d elements", a.Elements, a.submitted)
	}
	return job.Counted(a.Elements, "element")
}

// abridged keeps a list of indexes to a line. The JSON has them all.
func abridged(indexes string) string {
	const width = 60
	if len(indexes) <= width {
		return indexes
	}
	return indexes[:strings.LastIndexByte(indexes[:width], ',')+1] + "..."
}

func (s Spread) text(format func(float64) string) string {
	return fmt.Sprintf("%s to %s, median %s", format(s.Min), format(s.Max), format(s.Median))
}

func (a Array) tally() string {
	parts := make([]string, len(a.States))
	for i, g := range a.States {
		parts[i] = fmt.Sprintf("%d %s", g.Count, g.State)
	}
	return strings.Join(parts, ", ")
}
