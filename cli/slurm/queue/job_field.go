package queue

import (
	"math"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/job"
)

// This file has the kinds of field from which the tables of squeue and sprio are made.

// These names keep the lines of the tables short.
type (
	jobRow   = format.JobRow
	jobField = column.Field[jobRow]
)

// idField makes the field %i, which shows an element of an array as "7_3" and sorts it with its array.
func idField(name, header string) jobField {
	return column.Text('i', name, header, jobRow.DisplayID).SortedBy(jobRow.IDSortKey)
}

// nullableField makes a field that prints "(null)" in place of an empty text.
func nullableField(letter byte, name, header string, text func(jobRow) string) jobField {
	return column.Text(letter, name, header, func(r jobRow) string { return format.OrNull(text(r)) })
}

// timeField makes a field of a time. An unknown time prints as "N/A", and sorts last.
func timeField(letter byte, name, header string, timeOf func(jobRow) time.Time) jobField {
	text := func(r jobRow) string { return r.FormatTime(timeOf(r), "N/A") }
	sortKey := func(r jobRow) int64 {
		if t := timeOf(r); !t.IsZero() {
			return t.Unix()
		}
		return math.MaxInt64
	}
	return column.Text(letter, name, header, text).SortedBy(sortKey)
}

// durationField makes a field of a duration, which may be job.Unlimited. That sorts last.
func durationField(letter byte, name, header string, durationOf func(jobRow) time.Duration) jobField {
	text := func(r jobRow) string {
		if duration := durationOf(r); duration >= 0 {
			return job.FormatDuration(duration)
		}
		return "UNLIMITED"
	}
	sortKey := func(r jobRow) int64 {
		if duration := durationOf(r); duration >= 0 {
			return int64(duration)
		}
		return math.MaxInt64
	}
	isValue := func(text string) bool { return text != header }
	return column.Text(letter, name, header, text).SortedBy(sortKey).OverflowingIf(isValue)
}

// nodeListField makes a field that has a list of nodes or, in parentheses, the reason for having none.
// Slurm cuts a reason to the column's width, and lets a list overflow.
func nodeListField(letter byte, name, header string, text func(jobRow) string) jobField {
	isList := func(text string) bool { return !strings.HasPrefix(text, "(") }
	return column.Text(letter, name, header, text).OverflowingIf(isList)
}

// normalizedPriorityField makes a field of the priority as a fraction of the highest that Slurm has.
func normalizedPriorityField(letter byte, name string, digits int) jobField {
	text := func(r jobRow) string { return format.Float(float64(r.EffectivePriority())/math.MaxUint32, digits) }
	return column.Text(letter, name, "PRIORITY", text).SortedBy(jobRow.EffectivePriority)
}

// shapeField makes a field of something that the job asked for.
func shapeField(letter byte, name, header string, text func(*job.Shape) string) jobField {
	return column.Text(letter, name, header, func(r jobRow) string { return text(r.Request.Shape()) })
}
