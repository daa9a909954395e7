package usage

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"skerry/job"
)

// Tally sums runs as they come, so that a long history need not be held whole.
type Tally struct {
	period Period
	name   func(*job.Job) string
	runs   map[job.Run]Group
}

// NewTally counts the part of each run that lies in the period, under the name that it is given.
func NewTally(p Period, name func(*job.Job) string) *Tally {
	return &Tally{period: p, name: name, runs: map[job.Run]Group{}}
}

// Add counts runs. One that was added before is replaced, since history can correct a record.
func (t *Tally) Add(runs []*job.Job, now time.Time) {
	for _, j := range runs {
		t.runs[j.Run()] = Group{t.name(j), Clip(j, t.period, now)}
	}
}

// Groups gives the totals in the order of their names.
func (t *Tally) Groups() (groups []Group) {
	totals := map[string]Total{}
	// A fixed order keeps the last digits of the sums the same from one call to the next.
	for _, run := range slices.SortedFunc(maps.Keys(t.runs), func(a, b job.Run) int { return cmp.Or(cmp.Compare(a.Job, b.Job), a.Attempt-b.Attempt) }) {
		if g := t.runs[run]; g.Runs > 0 {
			totals[g.Name] = totals[g.Name].Plus(g.Total)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		groups = append(groups, Group{name, totals[name]})
	}
	return groups
}

// Sum clips each run to the period and adds it to its group. Groups are in the order of their names.
func Sum(runs []*job.Job, p Period, now time.Time, name func(*job.Job) string) []Group {
	t := NewTally(p, name)
	t.Add(runs, now)
	return t.Groups()
}

// Group is the total of the runs that share a name.
type Group struct {
	Name string `json:"name"`
	Total
}

// ByUser names a run after its owner.
func ByUser(j *job.Job) string {
	return cmp.Or(j.User.Name, strconv.FormatUint(uint64(j.User.UID), 10))
}

// ByAccount gives the empty name to a job with no account.
func ByAccount(j *job.Job) string { return j.Request.Account }
