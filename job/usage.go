package job

import "time"

// Usage is what a step or a job used on one node.
type Usage struct {
	UserCPU     time.Duration `json:"user_cpu,omitzero"`
	SystemCPU   time.Duration `json:"system_cpu,omitzero"`
	PeakMemory  Bytes         `json:"peak_memory,omitzero"` // Without page cache.
	KernelPeak  Bytes         `json:"kernel_peak,omitzero"` // The kernel's figure, with page cache.
	PeakVirtual Bytes         `json:"peak_virtual,omitzero"`
	Memory      Bytes         `json:"memory,omitzero"` // Now, while it runs.
}

// CPU is user and system time together.
func (u Usage) CPU() time.Duration { return u.UserCPU + u.SystemCPU }

// With combines two usages of one node: times add up, and memory is the larger. For several nodes, see usage.Combined.
func (u Usage) With(o Usage) Usage {
	return Usage{
		u.UserCPU + o.UserCPU, u.SystemCPU + o.SystemCPU, max(u.PeakMemory, o.PeakMemory),
		max(u.KernelPeak, o.KernelPeak), max(u.PeakVirtual, o.PeakVirtual), max(u.Memory, o.Memory),
	}
}

// MaxSamples bounds a job's series on one node. A longer job keeps coarser samples.
const MaxSamples = 64

// Sample is a point of a job's use of one node over time.
type Sample struct {
	_      struct{}      `cbor:",toarray"`
	At     time.Duration `json:"at"`     // Since the job's start.
	Memory Bytes         `json:"memory"` // The most since the sample before.
	CPU    time.Duration `json:"cpu"`    // In all so far.
}
