package report

// The functions here take an array as the state and history hold it. An element that has started is a job of its own,
// while one job, for which Array.Shared is true, stands for many elements that have not.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/usage"
)

// Array is the report of `skerry show` for an array. It sums up all the elements, or those that the user named.
type Array struct {
	ID       job.ID `json:"id"`
	Name     string `json:"name"`
	User     string `json:"user"`
	Elements int    `json:"elements"`
	// States has the commonest state first.
	States []StateGroup `json:"states"`
	// Failed lists the elements that ended without completing, as --array takes them.
	Failed string `json:"failed"`

	// These four cover the elements that ran and have ended.
	Elapsed    *Spread     `json:"elapsed_seconds,omitzero"`
	PeakMemory *Spread     `json:"peak_memory,omitzero"`
	Efficiency *Efficiency `json:"efficiency,omitzero"`
	Advice     *Advice     `json:"advice,omitzero"`

	// These four are empty for jobs that have been through [Public].
	Command    string `json:"command,omitzero"`
	SubmitLine string `json:"submit_line,omitzero"`
	WorkDir    string `json:"work_dir,omitzero"`
	// Unread lists the script's directives that were not read, each with its line and the reason.
	Unread []string `json:"unread_directives,omitzero"`

	// submitted counts the elements of the whole array, of which Elements may be only a part.
	submitted int
}

// StateGroup describes the elements of an array that are in one state.
type StateGroup struct {
	State   job.State `json:"state"`
	Count   int       `json:"count"`
	Indexes string    `json:"indexes"`
	// Example says why the first of them ended, if they ended without completing.
	Example *Cause `json:"example,omitzero"`
}

// Spread says how a figure varies between the elements of an array.
type Spread struct {
	Min    float64 `json:"min"`
	Median float64 `json:"median"`
	Max    float64 `json:"max"`
}

// IsArray reports whether the jobs that one id or label matched are several elements, and so call for [NewArray]
// instead of [NewJob]. There must be at least one job.
func IsArray(jobs []*job.Job) bool {
	return len(jobs) > 1 || jobs[0].Array.Shared()
}

// NewArray reports on jobs of one array. There must be at least one.
func NewArray(jobs []*job.Job, now time.Time) Array {
	first := jobs[0]
	a := Array{
		ID:         first.Array.ID,
		Name:       first.Request.Name,
		User:       usage.ByUser(first),
		States:     groupByState(jobs),
		Failed:     failedIndexes(jobs),
		Advice:     Advise(jobs, nil),
		Command:    first.Request.Command,
		SubmitLine: first.Request.SubmitLine.Quoted(),
		WorkDir:    first.Request.WorkDir,
		Unread:     first.Request.Unread,
		submitted:  first.Array.Count,
	}
	for _, group := range a.States {
		a.Elements += group.Count
	}
	a.addUsage(jobs, now)
	return a
}

// maxLabelRanges is the most ranges of waiting elements that a label spells out.
const maxLabelRanges = 100

// labelOf is a job's label. For elements that are too scattered to list it is "7_*", which still names their array.
func labelOf(j *job.Job) string {
	if j.Array.Shared() && len(j.Array.Waiting) > maxLabelRanges {
		return fmt.Sprintf("%d_*", j.Array.ID)
	}
	return j.Label()
}

func endedWithoutCompleting(j *job.Job) bool {
	return j.State.Ended() && j.State != job.Completed
}

func groupByState(jobs []*job.Job) []StateGroup {
	indexesByState := map[job.State][]job.Indexes{}
	firstByState := map[job.State]*job.Job{}
	for _, j := range jobs {
		indexesByState[j.State] = append(indexesByState[j.State], j.Array.Indexes())
		if firstByState[j.State] == nil {
			firstByState[j.State] = j
		}
	}
	var groups []StateGroup
	for state, parts := range indexesByState {
		indexes := job.Union(parts...)
		group := StateGroup{State: state, Count: indexes.Len(), Indexes: indexes.String()}
		if first := firstByState[state]; endedWithoutCompleting(first) {
			group.Example = causeOfJob(first)
		}
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b StateGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.State, b.State))
	})
	return groups
}

func failedIndexes(jobs []*job.Job) string {
	var parts []job.Indexes
	for _, j := range jobs {
		if endedWithoutCompleting(j) {
			parts = append(parts, j.Array.Indexes())
		}
	}
	return job.Union(parts...).String()
}

// addUsage fills in what the elements used, if any of them has run and ended.
func (a *Array) addUsage(jobs []*job.Job, now time.Time) {
	var elapsed, peaks []float64
	var total usage.Total
	for _, j := range jobs {
		if !j.State.Ended() || len(j.Allocation) == 0 {
			continue
		}
		elapsed = append(elapsed, j.Elapsed(now).Seconds())
		peaks = append(peaks, float64(usage.Of(j).PeakMemory))
		wholeRun := usage.Period{End: j.Ended.Add(time.Second)}
		total = total.Plus(usage.Clip(j, wholeRun, now))
	}
	if len(elapsed) == 0 {
		return
	}
	a.Elapsed = newSpread(elapsed)
	a.PeakMemory = newSpread(peaks)
	a.Efficiency = &Efficiency{CPU: total.CPUEfficiency(), Memory: total.MemoryEfficiency()}
}

// newSpread sorts the values in place. There must be at least one.
func newSpread(values []float64) *Spread {
	slices.Sort(values)
	return &Spread{
		Min:    values[0],
		Median: values[len(values)/2],
		Max:    values[len(values)-1],
	}
}
