// Package usage works out what jobs held and used: for one job, and summed over a period.
// It does no I/O.
package usage

import (
	"cmp"
	"strconv"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Of is what a run has used on all its nodes: CPU time in all, and the peak memory of the fullest node.
// A node that has not released its share counts only the steps that have ended there, if j has its steps.
func Of(j *job.Job) (total job.Usage) {
	for _, u := range onEachNode(j) {
		total = total.With(u)
	}
	return total
}

// onEachNode follows the order of the allocation.
func onEachNode(j *job.Job) []job.Usage {
	ofSteps := map[string]job.Usage{}
	for _, s := range j.Steps {
		for _, share := range s.Shares {
			if share.Result != nil {
				ofSteps[share.Node] = ofSteps[share.Node].With(share.Result.Usage)
			}
		}
	}
	all := make([]job.Usage, len(j.Allocation))
	for i := range j.Allocation {
		all[i] = cmp.Or(j.Allocation[i].Usage, ofSteps[j.Allocation[i].Node])
	}
	return all
}

// Efficiency sets what a run used against what it held.
type Efficiency struct {
	Elapsed    time.Duration
	CPUUsed    time.Duration
	CPUHeld    time.Duration // Its CPUs times Elapsed.
	MemoryUsed job.Bytes     // The sum of each node's peak.
	MemoryHeld job.Bytes
}

// EfficiencyOf measures a run, up to now if it has not ended.
func EfficiencyOf(j *job.Job, now time.Time) Efficiency {
	held := j.Allocation.Total()
	e := Efficiency{Elapsed: j.Elapsed(now), MemoryHeld: held.Memory}
	e.CPUHeld = e.Elapsed * time.Duration(held.CPUs)
	for _, u := range onEachNode(j) {
		e.CPUUsed += u.CPU()
		e.MemoryUsed += u.PeakMemory
	}
	return e
}

// CPU is the fraction of the held CPU time that was used, or zero if none was held.
func (e Efficiency) CPU() float64 { return ratio(float64(e.CPUUsed), float64(e.CPUHeld)) }

// Memory is the peak as a fraction of the held memory, or zero if none was held.
func (e Efficiency) Memory() float64 { return ratio(float64(e.MemoryUsed), float64(e.MemoryHeld)) }

func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

// Period is the time from Start up to End. A zero Start is the beginning of time.
type Period struct{ Start, End time.Time }

// Overlap is how much of the time from start to end lies in the period.
func (p Period) Overlap(start, end time.Time) time.Duration {
	if start.Before(p.Start) {
		start = p.Start
	}
	if end.After(p.End) {
		end = p.End
	}
	return max(0, end.Sub(start))
}

// Total is what some runs held and used within a period. The hours are floats,
// because a large cluster's CPU time overflows a time.Duration within weeks.
type Total struct {
	Runs      int     `json:"runs"`
	NodeHours float64 `json:"node_hours"`
	CPUHours  float64 `json:"cpu_hours"`
	GPUHours  float64 `json:"gpu_hours"`
	GiBHours  float64 `json:"gib_hours"`

	// What a run used is known only once it has ended, so these count only such runs.
	EndedCPUHours float64 `json:"ended_cpu_hours"`
	EndedGiBHours float64 `json:"ended_gib_hours"`
	UsedCPUHours  float64 `json:"used_cpu_hours"`
	PeakGiBHours  float64 `json:"peak_gib_hours"`
}

// Clip is the part of one run that lies in the period. What it used, and any
// suspension, is taken to be spread evenly over the run.
func Clip(j *job.Job, p Period, now time.Time) Total {
	end := j.Ended
	if end.IsZero() {
		end = now
	}
	if j.Started.IsZero() || j.State == job.Pending || !j.Started.Before(p.End) || end.Before(p.Start) {
		return Total{}
	}
	held, e := j.Allocation.Total(), EfficiencyOf(j, now)
	inside := ratio(float64(p.Overlap(j.Started, end)), float64(end.Sub(j.Started)))
	hours := e.Elapsed.Hours() * inside
	t := Total{
		Runs: 1, NodeHours: hours * float64(held.Nodes), CPUHours: hours * float64(held.CPUs),
		GPUHours: hours * float64(held.GPUs), GiBHours: hours * float64(held.Memory) / float64(topology.GiB),
	}
	if j.State.Ended() {
		t.EndedCPUHours, t.EndedGiBHours = t.CPUHours, t.GiBHours
		t.UsedCPUHours, t.PeakGiBHours = e.CPUUsed.Hours()*inside, t.GiBHours*e.Memory()
	}
	return t
}

// Plus adds two totals.
func (t Total) Plus(o Total) Total {
	return Total{
		t.Runs + o.Runs, t.NodeHours + o.NodeHours, t.CPUHours + o.CPUHours, t.GPUHours + o.GPUHours, t.GiBHours + o.GiBHours,
		t.EndedCPUHours + o.EndedCPUHours, t.EndedGiBHours + o.EndedGiBHours, t.UsedCPUHours + o.UsedCPUHours, t.PeakGiBHours + o.PeakGiBHours,
	}
}

// CPUEfficiency is the fraction of their CPU time that the ended runs used.
func (t Total) CPUEfficiency() float64 { return ratio(t.UsedCPUHours, t.EndedCPUHours) }

// MemoryEfficiency is the ended runs' peaks as a fraction of their memory, weighted by time.
func (t Total) MemoryEfficiency() float64 { return ratio(t.PeakGiBHours, t.EndedGiBHours) }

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

// Sum clips each run to the period and adds it to its group. Groups are in the order of their names.
func Sum(runs []*job.Job, p Period, now time.Time, name func(*job.Job) string) []Group {
	t := NewTally(p, name)
	t.Add(runs, now)
	return t.Groups()
}
