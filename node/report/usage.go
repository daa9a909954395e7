package report

// This file has the parts of a job's report that say what was measured.

import (
	"time"

	"skerry/job"
	"skerry/node/usage"
)

// Usage is what a job or step used. The CPU times are sums over its nodes, and each peak is the highest on any one.
type Usage struct {
	UserCPU   float64 `json:"user_cpu_seconds"`
	SystemCPU float64 `json:"system_cpu_seconds"`
	// CPULoad is how many CPUs were busy, on average.
	CPULoad     float64   `json:"cpu_load"`
	PeakMemory  job.Bytes `json:"peak_memory"`
	PeakVirtual job.Bytes `json:"peak_virtual"`
	// GPULoad is the mean load of its cards, from 0 to 1. It is nil if that was never read.
	GPULoad       *float64  `json:"gpu_load,omitzero"`
	PeakGPUMemory job.Bytes `json:"peak_gpu_memory,omitzero"`
}

// Efficiency gives the fractions of its allocation that a job used.
type Efficiency struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
}

// Sample is what a job used on one node in the time since the sample before it.
type Sample struct {
	// At counts from the job's start.
	At float64 `json:"at_seconds"`
	// Memory is the most that was in use in that time.
	Memory  job.Bytes `json:"memory"`
	CPULoad float64   `json:"cpu_load"`
}

// newUsage returns nil if no node has reported, which is not the same as having used nothing.
func newUsage(used usage.Combined, elapsed time.Duration) *Usage {
	if used == (usage.Combined{}) {
		return nil
	}
	result := &Usage{
		UserCPU:     used.UserCPU.Seconds(),
		SystemCPU:   used.SystemCPU.Seconds(),
		CPULoad:     cpuLoad(used.CPU(), elapsed),
		PeakMemory:  used.PeakMemory,
		PeakVirtual: used.PeakVirtual,

		PeakGPUMemory: used.GPU.PeakMemory,
	}
	if load, known := used.GPU.Load(); known {
		result.GPULoad = &load
	}
	return result
}

// cpuLoad returns how many CPUs must have been busy, on average, to use so much CPU time in the elapsed time.
func cpuLoad(cpuTime usage.CPUTime, elapsed time.Duration) float64 {
	if elapsed <= 0 {
		return 0
	}
	return max(0, cpuTime.Seconds()/elapsed.Seconds())
}

// newSamples turns a node's samples, whose CPU time counts from the job's start, into the load between each two.
func newSamples(measured []job.Sample) []Sample {
	samples := make([]Sample, len(measured))
	var previous job.Sample
	for i, current := range measured {
		cpuTime := usage.Times(1, current.CPU-previous.CPU)
		samples[i] = Sample{
			At:      current.At.Seconds(),
			Memory:  current.Memory,
			CPULoad: cpuLoad(cpuTime, current.At-previous.At),
		}
		previous = current
	}
	return samples
}
