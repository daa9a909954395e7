package cgroup

import (
	"sync"
	"time"

	"skerry/topology"
)

// hugePageSize is the size of a transparent huge page where ordinary pages have 4 KiB.
const hugePageSize = 2 * topology.MiB

// CPU returns the time used by every process that has ever been in the group. It needs the controller CPUTime.
func (g *Group) CPU() (user, system time.Duration, err error) {
	if g.onV2(CPUTime) {
		return readCPUV2(g.Dirs[CPUTime])
	}
	return readCPUV1(g.Dirs[CPUTime])
}

// MemoryUse is a group's memory at one moment.
type MemoryUse struct {
	// Unreclaimable is the anonymous and shared memory, which the kernel cannot simply drop.
	Unreclaimable topology.Bytes
	// Shared is the part of that in tmpfs files, System V segments and shared mappings.
	Shared topology.Bytes
	// Cache is the page cache, which the kernel can drop.
	Cache topology.Bytes
	// Peak is the most that the group has used so far, cache included. It is zero unless [Location.HasPeak].
	Peak topology.Bytes
	// Huge is all the memory that a step has ever faulted in as huge pages. On v1 it is only an upper bound.
	Huge topology.Bytes
	// OOMKills counts the processes of a step that the kernel has killed for lack of memory.
	OOMKills int
}

// MemoryUse reads the group's memory. It needs the controller Memory.
func (g *Group) MemoryUse() (MemoryUse, error) {
	if g.onV2(Memory) {
		return readMemoryV2(g.Dirs[Memory])
	}
	use, err := readMemoryV1(g.Dirs[Memory])
	if err != nil {
		return MemoryUse{}, err
	}
	// On v1 only the machine counts huge pages, the step's among them. A tiny step is not worth that reading.
	if g.isStep() && use.Peak > 2*hugePageSize {
		faults := machineHugeFaults.read(0) - g.hugeFaultsAtStart
		use.Huge = min(use.Peak, topology.Bytes(faults)*hugePageSize)
	}
	return use, nil
}

// recordCountersAtStart notes, for a new step, the counters that do not start at zero because others add to them too.
func (g *Group) recordCountersAtStart() (err error) {
	if !g.isStep() {
		return nil
	}
	switch {
	case g.onV2(Memory):
		g.jobOOMsAtStart, err = countOwnOOMsV2(g.job.Dirs[Memory])
	case g.onV1(Memory):
		g.hugeFaultsAtStart = machineHugeFaults.read(time.Second) // An older count only makes the upper bound looser.
	}
	return err
}

// hugeFaultCounter caches the number of huge pages that the whole machine has faulted in.
type hugeFaultCounter struct {
	mu     sync.Mutex // It guards both fields.
	count  int64
	readAt time.Time
}

var machineHugeFaults hugeFaultCounter

// read returns a count that is at most maxAge old, or else the last one that could be read.
func (c *hugeFaultCounter) read(maxAge time.Duration) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < maxAge {
		return c.count
	}
	text, err := readFile("/proc", "vmstat")
	if err != nil {
		logFailure("counting huge pages", err)
		return c.count
	}
	c.count = sumCounters(text, "thp_fault_alloc")
	c.readAt = time.Now()
	return c.count
}
