// Package tuning fits the Go runtime to a daemon that shares its machine with jobs.
package tuning

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job/wake"
)

const (
	lookEvery = time.Second
	// largeHeap means a long queue, whose passes and collections must not hold up calls.
	largeHeap = 32 << 20
)

// Keep adjusts the runtime to the load until ctx ends.
func Keep(ctx context.Context) {
	slowMonitor()
	// An idle node would keep the garbage of its start for minutes.
	defer time.AfterFunc(30*time.Second, debug.FreeOSMemory).Stop()
	// Some threads may be waiting in the kernel, and a large machine would only have more of them look for work.
	most := min(max(4, runtime.GOMAXPROCS(0)), 16)
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtime.GOMAXPROCS(1)
	for before, percent := cpuTime(), 100; wake.After(ctx, lookEvery); {
		metrics.Read(heap)
		live, used := heap[0].Value.Uint64(), cpuTime()
		cores := float64(used-before) / float64(lookEvery)
		runtime.GOMAXPROCS(threadsFor(cores, live, runtime.GOMAXPROCS(0), most))
		if next := garbageFor(cores, live); next != percent && os.Getenv("GOGC") == "" {
			percent = next
			debug.SetGCPercent(percent)
		}
		before = used
	}
}

// threadsFor keeps to one thread for as long as that is enough. A message passes through several
// goroutines, and waking another thread for each was a quarter of what a short job cost.
func threadsFor(cores float64, heap uint64, now, most int) int {
	switch {
	case cores > 0.6 || heap > largeHeap:
		return most
	case cores < 0.3:
		return 1
	}
	return now
}

// garbageFor is the garbage to allow, in percent of the heap. Go's own 100 suits only a small heap in use.
func garbageFor(cores float64, heap uint64) int {
	const leastPercent, enough = 25, 64 << 20
	if cores < 0.01 && heap < largeHeap {
		return 2 * leastPercent
	}
	return max(leastPercent, int(100*enough/max(enough, heap)))
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only on a bad pointer.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
