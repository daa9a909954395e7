package format

// The waiting elements of an array are stored as one job. This file gives each of them a row, in its place in a
// sorted listing, without ever holding those rows: an array's elements are in order among themselves, so a listing
// is a merge of sorted series.

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"

	"skerry/cli/slurm/format/column"
	"skerry/job"
)

// SortRows sorts by an order and then by id. Rows that are equal in both, such as a job's steps, keep their order.
func SortRows(rows []JobRow, order column.Order[JobRow]) {
	slices.SortStableFunc(rows, func(a, b JobRow) int { return compareRows(order, a, b) })
}

func compareRows(order column.Order[JobRow], a, b JobRow) int {
	if result := order.Compare(a, b); result != 0 {
		return result
	}
	return cmp.Compare(a.IDSortKey(), b.IDSortKey())
}

// SortedElements yields rows as SortRows would leave them, with a row for each element in place of one that stands
// for an array's waiting elements. An element's Job is reused for the next one, so the caller must not keep it.
func SortedElements(rows []JobRow, order column.Order[JobRow]) iter.Seq[JobRow] {
	return func(yield func(JobRow) bool) {
		merge := &seriesHeap{order: order}
		for position, row := range rows {
			merge.add(row, position)
		}
		heap.Init(merge)
		for merge.Len() > 0 {
			first := merge.series[0]
			if !yield(first.row) {
				return
			}
			if first.advance() {
				heap.Fix(merge, 0)
			} else {
				heap.Pop(merge)
			}
		}
	}
}

// series is a single row, or some waiting elements of one array that are in order among themselves.
type series struct {
	row      JobRow // It is the next one to be listed.
	position int    // It is the place of the series' job among the given rows, which settles ties.

	// The fields below are set only for elements. The first or, if descending, the last of ranges has row's index.
	ranges     job.Indexes
	descending bool
}

// newElementSeries starts a series of some of the elements that a row stands for. Each field of the order must rise,
// fall or stay the same along the indexes, and then the two ends tell the direction.
func newElementSeries(shared JobRow, indexes job.Indexes, order column.Order[JobRow]) *series {
	lowest := shared.forElement(indexes.First())
	highest := shared.forElement(indexes.Last())
	if order.Compare(lowest, highest) > 0 {
		return &series{row: highest, ranges: indexes, descending: true}
	}
	return &series{row: lowest, ranges: indexes}
}

// forElement makes the row of one of the waiting elements that r stands for.
func (r JobRow) forElement(index int) JobRow {
	array := *r.Array
	array.Waiting = nil
	array.Index = index
	element := *r.Job
	element.Array = &array
	return r.Row(&element)
}

// advance moves on to the next row, and reports whether there is one.
func (s *series) advance() bool {
	if len(s.ranges) == 0 {
		return false
	}
	element := s.row.Array
	first := s.ranges[0]
	last := s.ranges[len(s.ranges)-1]
	switch {
	case s.descending && element.Index > last.First:
		element.Index -= last.Step
	case !s.descending && element.Index < first.Last:
		element.Index += first.Step
	case len(s.ranges) == 1:
		return false
	case s.descending:
		s.ranges = s.ranges[:len(s.ranges)-1]
		element.Index = s.ranges.Last()
	default:
		s.ranges = s.ranges[1:]
		element.Index = s.ranges.First()
	}
	return true
}

// seriesHeap keeps the series whose next row sorts first at its top.
type seriesHeap struct {
	order  column.Order[JobRow]
	series []*series
}

// add appends the series of one row, without restoring the heap.
func (h *seriesHeap) add(row JobRow, position int) {
	if !row.Array.Shared() {
		h.series = append(h.series, &series{row: row, position: position})
		return
	}
	parts := []job.Indexes{row.Array.Waiting}
	// A file's name may hold %b, the last digit of the index. It is the only value that both rises and falls.
	if h.order.Has("StdIn") || h.order.Has("StdOut") || h.order.Has("StdErr") {
		parts = splitByLastDigit(row.Array.Waiting)
	}
	for _, indexes := range parts {
		elements := newElementSeries(row, indexes, h.order)
		elements.position = position
		h.series = append(h.series, elements)
	}
}

// splitByLastDigit divides a set into those of its indexes that end in 0, in 1 and so on. No part is empty.
func splitByLastDigit(indexes job.Indexes) []job.Indexes {
	const base = 10
	var parts []job.Indexes
	for digit := range base {
		endingInDigit := job.IndexRange{First: digit, Last: indexes.Last()/base*base + digit, Step: base}
		if part := indexes.Intersect(job.Indexes{endingInDigit}); len(part) > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}

func (h *seriesHeap) Len() int      { return len(h.series) }
func (h *seriesHeap) Swap(a, b int) { h.series[a], h.series[b] = h.series[b], h.series[a] }
func (h *seriesHeap) Push(s any)    { h.series = append(h.series, s.(*series)) }

func (h *seriesHeap) Less(a, b int) bool {
	result := compareRows(h.order, h.series[a].row, h.series[b].row)
	return cmp.Or(result, cmp.Compare(h.series[a].position, h.series[b].position)) < 0
}

func (h *seriesHeap) Pop() any {
	h.series = h.series[:len(h.series)-1]
	return nil // No caller wants the series.
}
