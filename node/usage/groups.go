package usage

// This file sums runs by user or by account, for sreport and `skerry usage`.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"skerry/job"
)

// Group is the total of the runs that are counted under one name.
type Group struct {
	Name string `json:"name"`
	Total
}

// ByUser names a run after its owner, by number if the name is not known.
func ByUser(j *job.Job) string {
	return cmp.Or(j.User.Name, strconv.FormatUint(uint64(j.User.UID), 10))
}

// ByAccount names a run after its account, which may be empty.
func ByAccount(j *job.Job) string {
	return j.Request.Account
}

// Sum adds the part of each run that lies in the period to the group that nameOf picks for it.
// The groups are sorted by name.
func Sum(runs []*job.Job, period Period, now time.Time, nameOf func(*job.Job) string) []Group {
	sums := NewAccumulator(period, nameOf)
	sums.Add(runs, now)
	return sums.Groups()
}

// Accumulator is [Sum] for runs that arrive in batches. It keeps only a few numbers of each run, so the jobs of a long
// history need not all be in memory at once.
type Accumulator struct {
	period Period
	nameOf func(*job.Job) string
	// byRun holds the name and the clipped total of each run that was added.
	byRun map[job.Run]Group
}

// NewAccumulator starts a sum over the period, with groups that nameOf picks.
func NewAccumulator(period Period, nameOf func(*job.Job) string) *Accumulator {
	return &Accumulator{period: period, nameOf: nameOf, byRun: map[job.Run]Group{}}
}

// Add counts runs. A run that was added before is replaced, because history repeats a row that it has corrected.
func (t *Accumulator) Add(runs []*job.Job, now time.Time) {
	for _, j := range runs {
		t.byRun[j.Run()] = Group{Name: t.nameOf(j), Total: Clip(j, t.period, now)}
	}
}

// Groups returns the totals so far, sorted by name. A name none of whose runs lies in the period is left out.
func (t *Accumulator) Groups() []Group {
	totals := map[string]Total{}
	// Adding in a fixed order keeps the last digits of the sums the same from one call to the next.
	for _, run := range slices.SortedFunc(maps.Keys(t.byRun), compareRuns) {
		if part := t.byRun[run]; part.Runs > 0 {
			totals[part.Name] = totals[part.Name].Plus(part.Total)
		}
	}
	var groups []Group
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		groups = append(groups, Group{Name: name, Total: totals[name]})
	}
	return groups
}

func compareRuns(a, b job.Run) int {
	return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Attempt, b.Attempt))
}
