package cgroup

import (
	"sync"
	"time"

	"skerry/topology"
)

const hugePage = 2 * topology.MiB

// CPU is the time used by every process that has been in the group. It needs the ability CPUTime.
func (g *Group) CPU() (user, system time.Duration, err error) {
	if g.onV2(CPUTime) {
		return cpuV2(g.Dirs[CPUTime])
	}
	return cpuV1(g.Dirs[CPUTime])
}

// MemoryUse is a group's memory at one moment.
type MemoryUse struct {
	Held  topology.Bytes // What cannot be dropped: anonymous and shared memory.
	Cache topology.Bytes
	Peak  topology.Bytes // The most of everything so far. Zero on v2 before Linux 5.19.
	// Huge is all that a step has ever faulted in as huge pages. On v1 it is an upper bound.
	Huge topology.Bytes
	// Kills counts the processes of a step that the kernel has killed for memory.
	Kills int
}

// MemoryUse needs the ability Memory.
func (g *Group) MemoryUse() (MemoryUse, error) {
	if g.onV2(Memory) {
		return memoryV2(g.Dirs[Memory])
	}
	use, err := memoryV1(g.Dirs[Memory])
	if err == nil && g.parent != nil && use.Peak > 2*hugePage {
		// On v1 only the machine has a count, which includes the step's.
		faults := machineHugeFaults.within(0) - g.hugeFaults
		use.Huge = min(use.Peak, topology.Bytes(faults)*hugePage)
	}
	return use, err
}

// noteCounters keeps, for a new step, the counters that it shares with others.
func (g *Group) noteCounters() (err error) {
	switch {
	case g.parent == nil:
	case g.onV2(Memory):
		g.jobOOMs, err = oomsV2(g.parent.Dirs[Memory])
	case g.onV1(Memory):
		g.hugeFaults = machineHugeFaults.within(time.Second) // An older count only widens the bound.
	}
	return err
}

// hugeFaultCounter caches the number of huge pages that the whole machine has faulted in.
type hugeFaultCounter struct {
	mu    sync.Mutex
	count int64
	read  time.Time
}

var machineHugeFaults hugeFaultCounter

// within gives a count of at most this age, or else the last that could be read.
func (c *hugeFaultCounter) within(age time.Duration) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) < age {
		return c.count
	}
	text, err := read("/proc", "vmstat")
	logFailure("counting huge pages", err)
	if err == nil {
		c.count = sum(text, "thp_fault_alloc")
		c.read = time.Now()
	}
	return c.count
}
