package report

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/usage"
)

// Array sums up the elements of an array, or those of them that were named.
type Array struct {
	ID       job.ID  `json:"id"`
	Name     string  `json:"name"`
	User     string  `json:"user"`
	Elements int     `json:"elements"`
	States   []Group `json:"states"`
	// Failed is the elements that ended without completing, as --array takes them.
	Failed string `json:"failed"`

	// These cover the elements that ran and have ended.
	Elapsed    *Spread     `json:"elapsed_seconds,omitzero"`
	PeakMemory *Spread     `json:"peak_memory,omitzero"`
	Efficiency *Efficiency `json:"efficiency,omitzero"`
	Advice     *Advice     `json:"advice,omitzero"`

	// [Public] drops these.
	Command    string `json:"command,omitzero"`
	SubmitLine string `json:"submit_line,omitzero"`
	WorkDir    string `json:"work_dir,omitzero"`
	// Unread is as in [Job].
	Unread []string `json:"unread_directives,omitzero"`

	submitted int // The elements of the whole array.
}

// Group is the elements in one state.
type Group struct {
	State   job.State `json:"state"`
	Count   int       `json:"count"`
	Indexes string    `json:"indexes"`
	Example *Cause    `json:"example,omitzero"` // Why the first of them ended.
}

// Spread is how a figure varies between elements.
type Spread struct {
	Min    float64 `json:"min"`
	Median float64 `json:"median"`
	Max    float64 `json:"max"`
}

// IsArray reports whether the records that one reference picked are several elements.
func IsArray(jobs []*job.Job) bool { return len(jobs) > 1 || jobs[0].Array.Shared() }

// NewArray reports on records of one array. There must be at least one.
func NewArray(jobs []*job.Job, now time.Time) Array {
	first := jobs[0]
	a := Array{
		ID: first.Array.ID, Name: first.Request.Name, User: usage.ByUser(first), Advice: Advise(jobs, nil),
		Command: first.Request.Command, SubmitLine: first.Request.SubmitLine.Quoted(), WorkDir: first.Request.WorkDir,
		Unread: first.Request.Unread, submitted: first.Array.Count,
	}
	indexes := map[job.State][]int{}
	examples := map[job.State]*job.Job{}
	var failed []int
	var elapsed, peaks []float64
	var total usage.Total
	for _, j := range jobs {
		these := []int{j.Array.Index}
		if j.Array.Shared() {
			these = slices.Collect(j.Array.Waiting.All())
		}
		indexes[j.State] = append(indexes[j.State], these...)
		if !j.State.Ended() {
			continue
		}
		if j.State != job.Completed {
			failed = append(failed, these...)
			examples[j.State] = cmp.Or(examples[j.State], j)
		}
		if len(j.Allocation) > 0 {
			elapsed = append(elapsed, j.Elapsed(now).Seconds())
			peaks = append(peaks, float64(usage.Of(j).PeakMemory))
			total = total.Plus(usage.Clip(j, usage.Period{End: j.Ended.Add(time.Second)}, now))
		}
	}
	for state, these := range indexes {
		g := Group{State: state, Count: len(these), Indexes: job.IndexesOf(these).String()}
		if j := examples[state]; j != nil {
			g.Example = causeOfJob(j)
		}
		a.States, a.Elements = append(a.States, g), a.Elements+g.Count
	}
	slices.SortFunc(a.States, func(x, y Group) int { return cmp.Or(y.Count-x.Count, cmp.Compare(x.State, y.State)) })
	a.Failed = job.IndexesOf(failed).String()
	if len(elapsed) > 0 {
		a.Elapsed, a.PeakMemory = spreadOf(elapsed), spreadOf(peaks)
		a.Efficiency = &Efficiency{CPU: total.CPUEfficiency(), Memory: total.MemoryEfficiency()}
	}
	return a
}

func spreadOf(values []float64) *Spread {
	slices.Sort(values)
	return &Spread{Min: values[0], Median: values[len(values)/2], Max: values[len(values)-1]}
}
