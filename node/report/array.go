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
	// Failures groups those by how they ended, with the commonest way first.
	Failures []FailureGroup `json:"failures,omitzero"`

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

// arraySum is what the report needs of an array's jobs, which may come in any order. It takes some tens of bytes for
// each element that has run.
type arraySum struct {
	states   map[job.State]*elementSum
	failures map[failure]*elementSum
	// These three cover the elements that ran and have ended.
	elapsed []float64
	peaks   []float64
	total   usage.Total
}

// elementSum is the elements that have something in common, such as their state.
type elementSum struct {
	first  *job.Job
	single []int         // These are the indexes of the elements that are jobs of their own.
	shared []job.Indexes // These are the others.
}

// addUnder adds a job to the sum that has a key, and makes that if need be.
func addUnder[K comparable](sums map[K]*elementSum, key K, j *job.Job) {
	if sums[key] == nil {
		sums[key] = &elementSum{}
	}
	sum := sums[key]
	if sum.first == nil || comesBefore(j, sum.first) {
		sum.first = j
	}
	if j.Array.Shared() {
		sum.shared = append(sum.shared, j.Array.Indexes())
	} else {
		sum.single = append(sum.single, j.Array.Index)
	}
}

// comesBefore orders the records of one array by their indexes. Their ids will not do, since the last element to start
// has the array's own, which is the lowest.
func comesBefore(j, other *job.Job) bool {
	if j.Array == nil || other.Array == nil {
		return j.ID < other.ID
	}
	return j.Array.Indexes().First() < other.Array.Indexes().First()
}

func (s *elementSum) indexes() job.Indexes {
	return job.Union(job.Union(s.shared...), job.IndexesOf(slices.Clone(s.single)))
}

func (s *arraySum) add(j *job.Job, now time.Time) {
	if s.states == nil {
		s.states = map[job.State]*elementSum{}
		s.failures = map[failure]*elementSum{}
	}
	addUnder(s.states, j.State, j)
	if endedWithoutCompleting(j) {
		addUnder(s.failures, failureOf(j), j)
	}
	if j.State.Ended() && len(j.Allocation) > 0 {
		s.elapsed = append(s.elapsed, j.Elapsed(now).Seconds())
		s.peaks = append(s.peaks, float64(usage.Of(j).PeakMemory))
		wholeRun := usage.Period{End: j.Ended.Add(time.Second)}
		s.total = s.total.Plus(usage.Clip(j, wholeRun, now))
	}
}

// report leaves the advice to the caller. First is the array's job with the lowest id.
func (s *arraySum) report(first *job.Job) Array {
	a := Array{
		ID:         first.Array.ID,
		Name:       first.Request.Name,
		User:       usage.ByUser(first),
		Command:    first.Request.Command,
		SubmitLine: first.Request.SubmitLine.Quoted(),
		WorkDir:    first.Request.WorkDir,
		Unread:     first.Request.Unread,
		submitted:  first.Array.Size(),
	}
	s.addStates(&a)
	a.Failures = s.failureGroups()
	if len(s.elapsed) > 0 {
		a.Elapsed = newSpread(s.elapsed)
		a.PeakMemory = newSpread(s.peaks)
		a.Efficiency = &Efficiency{CPU: s.total.CPUEfficiency(), Memory: s.total.MemoryEfficiency()}
	}
	return a
}

// addStates fills in the report's States, Elements and Failed.
func (s *arraySum) addStates(a *Array) {
	var failed []job.Indexes
	for state, inState := range s.states {
		indexes := inState.indexes()
		group := StateGroup{State: state, Count: indexes.Len(), Indexes: indexes.String()}
		if endedWithoutCompleting(inState.first) {
			group.Example = causeOfJob(inState.first)
			failed = append(failed, indexes)
		}
		a.States = append(a.States, group)
		a.Elements += group.Count
	}
	a.Failed = job.Union(failed...).String()
	slices.SortFunc(a.States, func(a, b StateGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.State, b.State))
	})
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

// newSpread sorts the values in place. There must be at least one.
func newSpread(values []float64) *Spread {
	slices.Sort(values)
	return &Spread{
		Min:    values[0],
		Median: values[len(values)/2],
		Max:    values[len(values)-1],
	}
}
