package meter

// This file estimates the peak of memory without the page cache. The kernel's own peak includes the cache, and
// samples miss a short spike, so the estimate uses both.

import (
	"os"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
)

// memoryGauge follows the memory of one cgroup from reading to reading.
type memoryGauge struct {
	now        job.Bytes
	peak       job.Bytes // It is the estimate.
	kernelPeak job.Bytes
	cache      job.Bytes // It is the page cache at the last reading.
	written    job.Bytes // It is what had gone into files by then.
}

// read takes a reading, and returns the most that was in use since the last. written is all that has gone into files
// so far.
//
// A rise of the kernel's peak shows a spike between the readings, less what may have been cache at that moment.
// That is the cache of now, or else that of before plus what was written since, which may have been deleted again.
func (g *memoryGauge) read(use cgroup.MemoryUse, written job.Bytes) job.Bytes {
	most := use.Unreclaimable
	if use.Peak > g.kernelPeak {
		newlyWritten := max(0, written-g.written)
		possibleCache := max(use.Cache, g.cache+newlyWritten)
		most = max(most, use.Peak-possibleCache)
	}
	g.now = use.Unreclaimable
	g.peak = max(g.peak, most)
	g.kernelPeak = max(g.kernelPeak, use.Peak)
	g.cache = use.Cache
	g.written = max(g.written, written)
	return most
}

// faultedMemory bounds the memory of an exited task by its page faults. A page of its own takes one fault, or is part
// of a huge page, while a fault on a mapped file brings in many pages.
func faultedMemory(usage *unix.Rusage, huge job.Bytes) job.Bytes {
	return job.Bytes(usage.Minflt)*job.Bytes(os.Getpagesize()) + huge
}
