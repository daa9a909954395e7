package report

// This file writes the text of `skerry show` for an array.

import (
	"fmt"
	"strings"

	"skerry/job"
)

// Text returns the summary for a terminal or a mail.
func (a Array) Text(p Palette) string {
	var out page
	fmt.Fprintf(&out, "Array %d (%s) of %s: %s\n\n", a.ID, job.Printable(a.Name), job.Printable(a.User), a.sizeText())
	out.commandFields(a.SubmitLine, a.Command, a.WorkDir)
	for _, directive := range a.Unread {
		out.field("Not read", directive)
	}
	if a.Elapsed != nil {
		out.field("Time", a.Elapsed.text(formatSeconds))
		out.field("Peak memory", a.PeakMemory.text(func(bytes float64) string { return job.Bytes(bytes).String() }))
		out.field("Efficiency", fmt.Sprintf("%s of the CPUs, %s of the memory",
			formatPercent(a.Efficiency.CPU), formatPercent(a.Efficiency.Memory)))
	}
	if a.Advice != nil {
		out.field("Next time", a.Advice.Options)
		out.field("GPU advice", a.Advice.GPU)
	}
	if a.Failed != "" {
		out.field("Run again", a.rerunText())
	}
	out.WriteString("\n")
	for _, group := range a.States {
		fmt.Fprintf(&out, "%d %s: %s\n", group.Count, p.paintState(group.State), shortenIndexes(group.Indexes))
		out.WriteString(a.failuresText(group.State))
	}
	return out.String()
}

// rerunText says how to run the failed elements again.
func (a Array) rerunText() string {
	if a.Elements < a.submitted {
		return fmt.Sprintf("skerry rerun %d --failed --array=%s", a.ID, a.Failed)
	}
	return fmt.Sprintf("skerry rerun %d --failed, or sbatch with --array=%s", a.ID, a.Failed)
}

// sizeText says how many elements the report covers, and out of how many if that is not all of them.
func (a Array) sizeText() string {
	if a.Elements < a.submitted {
		return fmt.Sprintf("%d of its %d elements", a.Elements, a.submitted)
	}
	return job.Counted(a.Elements, "element")
}

// stateCountsText counts the elements in each state, as in "3 COMPLETED, 1 FAILED".
func (a Array) stateCountsText() string {
	parts := make([]string, len(a.States))
	for i, group := range a.States {
		parts[i] = fmt.Sprintf("%d %s", group.Count, group.State)
	}
	return strings.Join(parts, ", ")
}

// shortenIndexes cuts a list of indexes after a comma, so that it fits a line. The JSON has them all.
func shortenIndexes(indexes string) string {
	const maxWidth = 60
	if len(indexes) <= maxWidth {
		return indexes
	}
	lastComma := strings.LastIndexByte(indexes[:maxWidth], ',')
	return indexes[:lastComma+1] + "..."
}

func (s Spread) text(format func(float64) string) string {
	return fmt.Sprintf("%s to %s, median %s", format(s.Min), format(s.Max), format(s.Median))
}
