// Package usage works out what jobs held and used: for one job, and summed over a period.
// It does no I/O.
package usage

import (
	"cmp"
	"time"

	"skerry/job"
)

// Of is what a run has used on all its nodes.
// A node that has not released its share counts only the steps that have ended there, if j has its steps.
func Of(j *job.Job) (total Combined) {
	for _, u := range onEachNode(j) {
		total.Add(u)
	}
	return total
}

// onEachNode follows the order of the allocation.
func onEachNode(j *job.Job) []job.Usage {
	ofSteps := map[string]job.Usage{}
	for _, s := range j.Steps {
		for _, share := range s.Allocs {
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
	CPUUsed    CPUTime
	CPUHeld    CPUTime   // Its CPUs times Elapsed.
	MemoryUsed job.Bytes // The sum of each node's peak.
	MemoryHeld job.Bytes
}

// EfficiencyOf measures a run, up to now if it has not ended.
func EfficiencyOf(j *job.Job, now time.Time) Efficiency {
	held := j.Allocation.Total()
	e := Efficiency{Elapsed: j.Elapsed(now), MemoryHeld: held.Memory}
	e.CPUHeld = Times(held.CPUs, e.Elapsed)
	for _, u := range onEachNode(j) {
		e.CPUUsed += Times(1, u.CPU())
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
