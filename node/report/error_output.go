package report

// This file turns the end of a job's error file into lines that are safe to show, for `skerry why` and webhooks.

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"skerry/job"
	"skerry/node/api"
)

const (
	// maxErrorLines is how many lines are shown. ErrorLinesRead is more, since empty ones and skerry's own are dropped.
	maxErrorLines  = 10
	ErrorLinesRead = 3 * maxErrorLines
	// maxErrorLineBytes bounds each line, once it is escaped.
	maxErrorLineBytes = 400
	// lateWrite is how long after a job's end a change to its file is put down to something else. It allows for clocks
	// that differ.
	lateWrite = time.Minute
)

// ErrorOutput is the last lines of the error file of a job that did not complete. Only its owner may see it.
type ErrorOutput struct {
	Job  string `json:"job"`
	Node string `json:"node"` // The file was read there.
	Path string `json:"path"`
	// Lines are safe for a terminal.
	Lines []string `json:"lines"`
	// Changed says that the file was written to well after the job had ended, so the lines may be another job's.
	Changed bool `json:"changed,omitzero"`
	// Problem says why the file could not be read.
	Problem string `json:"problem,omitzero"`
}

// hasErrorOutput reports whether a job ended without completing, after its script had begun. Otherwise a file of that
// name is left from another job.
func hasErrorOutput(j *job.Job) bool {
	neverBegan := j.NeverStarted || len(j.Allocation) == 0 || j.Cause != nil && j.Cause.Kind == job.ByBadLaunch
	return j.Request.Batch && endedWithoutCompleting(j) && !neverBegan
}

// tellsMore reports whether the error file of a job says more about an array than that of another, which may be nil.
// An element that failed comes before one that was cancelled, and then the lowest index.
func tellsMore(j, other *job.Job) bool {
	switch {
	case other == nil:
		return true
	case (j.State == job.Cancelled) != (other.State == job.Cancelled):
		return other.State == job.Cancelled
	}
	return comesBefore(j, other)
}

// Failed returns the job or the element whose error output is worth showing, or nil.
func (s *Subject) Failed() *job.Job { return s.failed }

// NewErrorOutput returns nil if the file has nothing to add to the job's cause.
func NewErrorOutput(j *job.Job, tail api.Tail) *ErrorOutput {
	output := &ErrorOutput{
		Job:     j.Label(),
		Node:    tail.Node,
		Path:    tail.Path,
		Lines:   []string{},
		Changed: tail.Modified.Sub(j.Ended) > lateWrite,
		Problem: tail.Problem,
	}
	cause := causeOfJob(j)
	for raw := range strings.Lines(string(tail.Text)) {
		line := lastDrawing(raw)
		if line != "" && !repeatsCause(line, cause) {
			line = job.Printable(strings.ReplaceAll(line, "\t", "    "))
			output.Lines = append(output.Lines, cutTo(line, maxErrorLineBytes))
		}
	}
	output.Lines = output.Lines[max(0, len(output.Lines)-maxErrorLines):]
	if len(output.Lines) == 0 && output.Problem == "" {
		return nil
	}
	return output
}

// repeatsCause reports whether the supervisor wrote a line to say why the job ended, in skerry's words or in Slurm's.
func repeatsCause(line string, cause *Cause) bool {
	if cause == nil {
		return false
	}
	return line == "skerry: "+cause.Sentence || strings.HasPrefix(line, "slurmstepd: error: *** JOB ")
}

// lastDrawing returns a line without the space at its end. Of a line that a progress bar has drawn again and again
// after carriage returns, it keeps the last drawing.
func lastDrawing(line string) string {
	line = strings.TrimRight(line, " \t\r\n")
	return line[strings.LastIndexByte(line, '\r')+1:]
}

// cutTo shortens a text to so many bytes, of which the last are then an ellipsis.
func cutTo(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	end := limit - len(ellipsis)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// heading is the line before the lines, or says why there are none.
func (o *ErrorOutput) heading() string {
	if o.Problem != "" {
		return job.Printable(fmt.Sprintf("The error output of job %s cannot be read: %s", o.Job, o.Problem))
	}
	heading := fmt.Sprintf("The error output of job %s, in %s on %s, ", o.Job, job.Printable(o.Path), o.Node)
	if o.Changed {
		return heading + "has changed since the job ended, and now ends with:"
	}
	return heading + "ends with:"
}

// text indents the lines, so that none can pass for one of skerry's.
func (o *ErrorOutput) text() string {
	return strings.Join(append([]string{o.heading()}, o.Lines...), "\n  ") + "\n"
}
