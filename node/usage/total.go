package usage

import (
	"time"

	"skerry/job"
	"skerry/topology"
)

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

// Total is what some runs held and used within a period.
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
	held := j.Allocation.Total()
	e := EfficiencyOf(j, now)
	inside := ratio(float64(p.Overlap(j.Started, end)), float64(end.Sub(j.Started)))
	hours := e.Elapsed.Hours() * inside
	t := Total{
		Runs: 1, NodeHours: hours * float64(held.Nodes), CPUHours: hours * float64(held.CPUs),
		GPUHours: hours * float64(held.GPUs), GiBHours: hours * float64(held.Memory) / float64(topology.GiB),
	}
	if j.State.Ended() {
		t.EndedCPUHours, t.EndedGiBHours = t.CPUHours, t.GiBHours
		t.UsedCPUHours, t.PeakGiBHours = e.CPUUsed.Seconds()/time.Hour.Seconds()*inside, t.GiBHours*e.Memory()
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
