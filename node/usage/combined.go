package usage

import (
	"time"

	"skerry/job"
)

// CPUTime counts microseconds. A time.Duration ends at 292 years, which 10,000 CPUs reach in 11 days.
type CPUTime int64

// Units of CPUTime.
const (
	Millisecond CPUTime = 1000
	Second              = 1000 * Millisecond
)

// Times is the CPU time of so many CPUs for the length of d.
func Times(cpus int, d time.Duration) CPUTime { return CPUTime(cpus) * CPUTime(d.Microseconds()) }

// Seconds includes the fraction.
func (t CPUTime) Seconds() float64 { return float64(t) / float64(Second) }

// Combined is what was used on several nodes: CPU time in all, and the peaks of the fullest node.
type Combined struct {
	UserCPU, SystemCPU      CPUTime
	PeakMemory, PeakVirtual job.Bytes
}

// Add counts one more node.
func (c *Combined) Add(u job.Usage) {
	c.UserCPU += Times(1, u.UserCPU)
	c.SystemCPU += Times(1, u.SystemCPU)
	c.PeakMemory, c.PeakVirtual = max(c.PeakMemory, u.PeakMemory, u.Memory), max(c.PeakVirtual, u.PeakVirtual)
}

// CPU is user and system time together.
func (c Combined) CPU() CPUTime { return c.UserCPU + c.SystemCPU }
