package usage

import (
	"time"

	"skerry/job"
)

// Efficiency compares what a run used with what it was allocated.
type Efficiency struct {
	Elapsed time.Duration
	CPUUsed CPUTime
	// CPUAllocated is the run's CPUs times Elapsed.
	CPUAllocated CPUTime
	// MemoryUsed is the sum of the peaks of the run's nodes.
	MemoryUsed job.Bytes
	// MemoryAllocated is the memory of the whole allocation.
	MemoryAllocated job.Bytes
}

// EfficiencyOf measures a run, up to now if it has not ended.
func EfficiencyOf(j *job.Job, now time.Time) Efficiency {
	allocated := j.Allocation.Total()
	elapsed := j.Elapsed(now)
	efficiency := Efficiency{
		Elapsed:         elapsed,
		CPUAllocated:    Times(allocated.CPUs, elapsed),
		MemoryAllocated: allocated.Memory,
	}
	for _, used := range usageByNode(j) {
		efficiency.CPUUsed += Times(1, used.CPU())
		efficiency.MemoryUsed += used.PeakMemory
	}
	return efficiency
}

// CPU returns the fraction of the allocated CPU time that was used, or zero if none was allocated.
func (e Efficiency) CPU() float64 {
	return ratio(float64(e.CPUUsed), float64(e.CPUAllocated))
}

// Memory returns the peak as a fraction of the allocated memory, or zero if none was allocated.
func (e Efficiency) Memory() float64 {
	return ratio(float64(e.MemoryUsed), float64(e.MemoryAllocated))
}

// ratio returns zero for a whole of zero, since JSON cannot hold the result of that division.
func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
