package accounting

// History comes in the order in which jobs ended, and sacct prints in the order of their ids, so it must keep
// something of every run. This file keeps only the values to print.

import (
	"bufio"
	"cmp"
	"maps"
	"slices"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// sacctListing collects the pages of history, and then prints them.
type sacctListing struct {
	options   *sacctOptions
	layout    *column.Layout[jobRow]
	formatter *format.Formatter
	selection query.Selection

	runs map[job.Run]packedRun
	// waitingArrays has the jobs whose elements each get a row, with --array. Those are made as they are printed.
	waitingArrays map[job.Run]jobRow
}

// packedRun is the rows of one run and its steps.
type packedRun struct {
	place runPlace
	rows  column.Packed
}

// runPlace is where a run comes in the listing.
type runPlace struct {
	idSortKey int64
	run       job.Run
}

func placeOf(row jobRow) runPlace { return runPlace{idSortKey: row.IDSortKey(), run: row.Run()} }

func (p runPlace) compare(other runPlace) int {
	return cmp.Or(cmp.Compare(p.idSortKey, other.idSortKey), compareRuns(p.run, other.run))
}

func compareRuns(a, b job.Run) int {
	return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Attempt, b.Attempt))
}

// inOrderOfRuns lists the values of a map by job id and attempt.
func inOrderOfRuns[V any](byRun map[job.Run]V) []V {
	values := make([]V, 0, len(byRun))
	for _, run := range slices.SortedFunc(maps.Keys(byRun), compareRuns) {
		values = append(values, byRun[run])
	}
	return values
}

func newSacctListing(o *sacctOptions, layout *column.Layout[jobRow], formatter *format.Formatter) *sacctListing {
	return &sacctListing{
		options:       o,
		layout:        layout,
		formatter:     formatter,
		selection:     query.NewSelection(o.filter.Refs),
		runs:          map[job.Run]packedRun{},
		waitingArrays: map[job.Run]jobRow{},
	}
}

// addPage keeps the runs that pass the filters. A run that history sends again replaces what was kept of it.
func (l *sacctListing) addPage(page api.JobList) {
	l.formatter.Now = page.Now.In(l.formatter.Now.Location())
	l.formatter.Cluster = page.Cluster
	for _, j := range page.Jobs {
		delete(l.runs, j.Run())
		delete(l.waitingArrays, j.Run())
		row := l.formatter.Row(j)
		switch {
		case !l.options.passes(row):
		case l.options.rowPerElement && j.Array.Shared():
			l.waitingArrays[j.Run()] = row
		default:
			l.runs[j.Run()] = packedRun{place: placeOf(row), rows: l.pack(row)}
		}
	}
}

func (l *sacctListing) pack(row jobRow) column.Packed {
	return l.layout.Pack(l.options.rowsOfRun(row, l.selection))
}

// print writes the runs in the order of their ids, with the waiting elements in their places among them.
func (l *sacctListing) print(w *bufio.Writer) error {
	runs := slices.AppendSeq(make([]packedRun, 0, len(l.runs)), maps.Values(l.runs))
	slices.SortFunc(runs, func(a, b packedRun) int { return a.place.compare(b.place) })
	if !l.options.style.noHeader {
		l.layout.PrintHeader(w)
	}
	for element := range format.SortedElements(inOrderOfRuns(l.waitingArrays), nil) {
		earlier := 0
		for earlier < len(runs) && runs[earlier].place.compare(placeOf(element)) < 0 {
			earlier++
		}
		if err := l.printRuns(w, runs[:earlier]); err != nil {
			return err
		}
		runs = runs[earlier:]
		if err := l.layout.PrintPacked(w, l.pack(element)); err != nil {
			return err
		}
	}
	return l.printRuns(w, runs)
}

func (l *sacctListing) printRuns(w *bufio.Writer, runs []packedRun) error {
	for _, run := range runs {
		if err := l.layout.PrintPacked(w, run.rows); err != nil {
			return err
		}
	}
	return nil
}
