package joblog

import (
	"fmt"
	"log/slog"
	"time"

	"skerry/job"
	"skerry/node/state"
	"skerry/topology"
)

// maxListLength is where the indexes of an array or a list of nodes are cut. Scattered ones may take megabytes.
const maxListLength = 500

// line is a start or an end that has yet to be logged. Jobs never change in place, so it may be read without a lock.
type line struct {
	at    time.Time
	job   *job.Job
	state job.State // It is Running for a start, and otherwise how the run ended.
	cause job.CauseKind
	// A line may stand for several records of one array, and each record for several elements that never started.
	records  int
	elements int
}

// lineFor returns nil for a change that neither starts nor ends a run.
func lineFor(change state.Change) *line {
	before := change.Old
	after := change.New
	if after == nil {
		return nil
	}
	// An element that leaves its array's shared record has no record from before.
	wasPending := before == nil || before.State == job.Pending
	wasActive := before != nil && before.State.Active()
	switch {
	case wasPending && after.State == job.Running:
		return newLine(after, job.Running, nil)
	case (wasPending || wasActive) && after.State.Ended():
		return newLine(after, after.State, after.Cause)
	case wasActive && after.State == job.Pending:
		// The job is back in the queue, so only the record from before has the nodes of the run that ended.
		return newLine(before, job.Requeued, after.Cause)
	}
	return nil
}

func newLine(j *job.Job, state job.State, cause *job.Cause) *line {
	l := &line{at: time.Now(), job: j, state: state, records: 1, elements: j.Elements()}
	if cause != nil {
		l.cause = cause.Kind
	}
	return l
}

// arrayEnd reports whether the line may be summed with others of its array, and with which. That holds for elements
// that never ran, since a single command or failed dependency may end any number of them.
func (l *line) arrayEnd() (end arrayEnd, summable bool) {
	neverRan := l.job.Started.IsZero()
	if l.job.Array == nil || !l.state.Ended() || !neverRan {
		return arrayEnd{}, false
	}
	return arrayEnd{array: l.job.Array.ID, state: l.state, cause: l.cause}, true
}

// record words the line.
func (l *line) record() slog.Record {
	j := l.job
	message := "job ended"
	if l.state == job.Running {
		message = "job started"
	}
	record := slog.NewRecord(l.at, slog.LevelInfo, message, 0)
	isSum := l.records > 1

	if isSum {
		record.Add("job", fmt.Sprintf("%d_*", j.Array.ID))
	} else {
		record.Add("job", shorten(j.Label()))
	}
	if l.elements > 1 {
		record.Add("elements", l.elements)
	}
	record.Add("user", job.Printable(j.User.Name))
	if !isSum && len(j.Allocation) > 0 {
		record.Add("nodes", shorten(topology.Compress(j.Allocation.Nodes())))
	}
	if l.state == job.Running {
		return record
	}
	record.Add("state", string(l.state))
	if !isSum {
		record.Add("exit", fmt.Sprintf("%d:%d", j.Exit.Code, j.Exit.Signal)) // This is how sacct writes it.
	}
	if l.cause != "" {
		record.Add("cause", string(l.cause))
	}
	return record
}

func shorten(list string) string {
	if len(list) <= maxListLength {
		return list
	}
	return list[:maxListLength] + "..."
}
