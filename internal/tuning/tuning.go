// Package tuning fits the Go runtime to a daemon that shares its machine with jobs.
package tuning

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
)

const (
	lookEvery = time.Second
	// largeHeap means a long queue, whose passes and collections must not hold up calls.
	largeHeap   = 32 << 20
	someThreads = 4
)

// Keep adjusts the runtime to the load until ctx ends.
func Keep(ctx context.Context) {
	slowMonitor()
	// An idle node would keep the garbage of its start for minutes.
	defer time.AfterFunc(30*time.Second, debug.FreeOSMemory).Stop()
	// Some threads may be waiting in the kernel, and a large machine would only have more of them look for work.
	most := min(max(someThreads, runtime.GOMAXPROCS(0)), 16)
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	setThreads(1)
	for before, percent := cpuTime(), 100; wake.After(ctx, lookEvery); {
		metrics.Read(heap)
		live := heap[0].Value.Uint64()
		used := cpuTime()
		cores := float64(used-before) / float64(lookEvery)
		setThreads(threadsFor(cores, live, runtime.GOMAXPROCS(0), most))
		if next := garbageFor(cores, live); next != percent && os.Getenv("GOGC") == "" {
			percent = next
			debug.SetGCPercent(percent)
		}
		before = used
	}
}

// mapped counts the calls of Mapped that are under way.
var mapped struct {
	sync.Mutex
	readers int
}

// Mapped runs a function that reads a mapped file. Unlike a system call, a page
// fault keeps its thread, so with only one a slow disk would hold up everything.
func Mapped(read func() error) error {
	mapped.Lock()
	mapped.readers++
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(someThreads)
	}
	mapped.Unlock()
	defer func() {
		mapped.Lock()
		defer mapped.Unlock()
		mapped.readers--
	}()
	return read()
}

// setThreads does nothing during Mapped, since a change stops the program until each page fault is over.
func setThreads(count int) {
	mapped.Lock()
	defer mapped.Unlock()
	if mapped.readers == 0 {
		runtime.GOMAXPROCS(count)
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
	const leastPercent, idlePercent, enough = 20, 50, 64 << 20
	if cores < 0.01 && heap < largeHeap {
		return idlePercent
	}
	return max(leastPercent, int(100*enough/max(enough, heap)))
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only on a bad pointer.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
