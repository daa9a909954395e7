package job

import "time"

// Usage is what a step or a job used on one node.
type Usage struct {
	UserCPU   time.Duration `json:"user_cpu,omitzero"`
	SystemCPU time.Duration `json:"system_cpu,omitzero"`
	// PeakMemory is the most memory in use at once, not counting the page cache.
	PeakMemory Bytes `json:"peak_memory,omitzero"`
	// KernelPeak is the kernel's own figure for the peak, which counts the page cache.
	KernelPeak  Bytes `json:"kernel_peak,omitzero"`
	PeakVirtual Bytes `json:"peak_virtual,omitzero"`
	// Memory is what is in use now. It has a meaning only while the step or job runs.
	Memory Bytes    `json:"memory,omitzero"`
	GPU    GPUUsage `json:"gpu,omitzero" format:"2,optional"`
}

// GPUUsage is what a step or a job used of its GPUs on one node. It is zero if they were never read.
type GPUUsage struct {
	// Watched is the time for which the load of its cards is known, summed over the cards.
	Watched time.Duration `json:"watched,omitzero"`
	// Busy is the part of Watched in which they worked. Drivers give the load only for a whole card, so a job with a
	// share counts all of its card's load while it has a process there.
	Busy time.Duration `json:"busy,omitzero"`
	// PeakMemory is the most that its processes had on any one card.
	PeakMemory Bytes `json:"peak_memory,omitzero"`
	// Memory is the most that they have on any one card now. It has a meaning only while the step or job runs.
	Memory Bytes `json:"memory,omitzero"`
}

// Load is the mean load of the cards, from 0 to 1. It reports false if that was never read.
func (u GPUUsage) Load() (load float64, known bool) {
	if u.Watched <= 0 {
		return 0, false
	}
	return float64(u.Busy) / float64(u.Watched), true
}

// With combines two usages, of one node or of two: the times add up, and each figure of memory is the larger.
func (u GPUUsage) With(other GPUUsage) GPUUsage {
	return GPUUsage{
		Watched:    u.Watched + other.Watched,
		Busy:       u.Busy + other.Busy,
		PeakMemory: max(u.PeakMemory, other.PeakMemory),
		Memory:     max(u.Memory, other.Memory),
	}
}

// CPU is the user and the system time together.
func (u Usage) CPU() time.Duration { return u.UserCPU + u.SystemCPU }

// With combines two usages of one node: the times add up, and each figure of memory is the larger of the two.
// Package node/usage combines those of several nodes.
func (u Usage) With(other Usage) Usage {
	return Usage{
		UserCPU:     u.UserCPU + other.UserCPU,
		SystemCPU:   u.SystemCPU + other.SystemCPU,
		PeakMemory:  max(u.PeakMemory, other.PeakMemory),
		KernelPeak:  max(u.KernelPeak, other.KernelPeak),
		PeakVirtual: max(u.PeakVirtual, other.PeakVirtual),
		Memory:      max(u.Memory, other.Memory),
		GPU:         u.GPU.With(other.GPU),
	}
}

// MaxSamples bounds the samples of a job on one node. A longer job keeps coarser ones.
const MaxSamples = 64

// Sample is one point in the series of a job's use of a node. To keep it small, it is stored as an array without
// names, so its fields can never be added to or reordered.
type Sample struct {
	_ struct{} `cbor:",toarray"`
	// At is the time since the job's start.
	At time.Duration `json:"at"`
	// Memory is the most that was in use since the sample before.
	Memory Bytes `json:"memory"`
	// CPU is all the CPU time that the job has used there so far.
	CPU time.Duration `json:"cpu"`
}
