package report

// This file words what `skerry wait` shows.

import (
	"fmt"
	"strings"

	"skerry/job"
	"skerry/node/api"
)

// Wait is one of the jobs that `skerry wait` was given, with how far it has got.
type Wait struct {
	Ref job.Ref
	api.JobProgress
}

// Waits is all of them.
type Waits []*Wait

// Total adds up their counts.
func (waits Waits) Total() api.JobProgress {
	var total api.JobProgress
	for _, w := range waits {
		total.Elements += w.Elements
		total.Waiting += w.Waiting
		total.Running += w.Running
		total.Failed += w.Failed
	}
	return total
}

// ProgressText is one line of ASCII, as in "[#####...............] 5 of 20 ended, 1 failed, 8 running, 7 waiting".
func (waits Waits) ProgressText() string {
	const width = 20
	total := waits.Total()
	filled := width * total.Ended() / max(1, total.Elements)
	bar := strings.Repeat("#", filled) + strings.Repeat(".", width-filled)
	return fmt.Sprintf("[%s] %d of %d ended, %d failed, %d running, %d waiting",
		bar, total.Ended(), total.Elements, total.Failed, total.Running, total.Waiting)
}

// maxFailedWaits bounds the failed jobs that get a line each.
const maxFailedWaits = 10

// Summary says how they ended. Of several, it names only those that failed.
func (waits Waits) Summary() string {
	if len(waits) == 1 {
		return waits[0].summary() + "\n"
	}
	var out strings.Builder
	failed := 0
	for _, w := range waits {
		if w.Failed == 0 {
			continue
		}
		failed++
		if failed <= maxFailedWaits {
			out.WriteString(w.summary() + "\n")
		}
	}
	if omitted := failed - maxFailedWaits; omitted > 0 {
		fmt.Fprintf(&out, "So did %d more, which sacct lists.\n", omitted)
	}
	total := waits.Total()
	fmt.Fprintf(&out, "In all, %d completed and %d failed.\n", total.Elements-total.Failed, total.Failed)
	return out.String()
}

func (w *Wait) summary() string {
	switch {
	case w.Job != nil && w.Failed == 0:
		return fmt.Sprintf("Job %s completed.", w.Job.Label())
	case w.Job != nil:
		text := fmt.Sprintf("Job %s ended as %s.", w.Job.Label(), w.Job.State)
		if cause := causeOfJob(w.Job); cause != nil {
			text += " " + cause.Sentence
		}
		return job.Printable(text)
	case w.Failed == 0:
		return fmt.Sprintf("Array %d: %s completed.", w.Ref.ID, job.Counted(w.Elements, "element"))
	}
	indexes := w.FailedIndexes.String()
	if w.FailedIndexes.Len() < w.Failed {
		indexes += ",..."
	}
	return fmt.Sprintf("Array %d: %d completed and %d failed (%s). "+
		"`skerry show %s` says why, and `skerry rerun %[5]s --failed` runs them again.",
		w.Ref.ID, w.Elements-w.Failed, w.Failed, shortenIndexes(indexes), w.Ref)
}
