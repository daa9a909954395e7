package usage

import "time"

// CPUTime is processor time in microseconds. A time.Duration would overflow at 292 years, which 10,000 CPUs reach in
// 11 days.
type CPUTime int64

// These are units of CPUTime.
const (
	Millisecond CPUTime = 1000
	Second              = 1000 * Millisecond
)

// Times returns the CPU time of so many CPUs that are all busy for the duration.
func Times(cpus int, duration time.Duration) CPUTime {
	return CPUTime(cpus) * CPUTime(duration.Microseconds())
}

// Seconds returns the time in seconds, with the fraction.
func (t CPUTime) Seconds() float64 {
	return float64(t) / float64(Second)
}
