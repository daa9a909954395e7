// Package tuning fits the Go runtime to a daemon that shares its machine with jobs.
//
// The daemon and the supervisor each run [Run]. It makes three adjustments, none of which changes what they compute:
//
//   - They run on one thread until they are busy (threads.go).
//   - The runtime's monitor thread wakes less often (timerslack.go).
//   - An idle process and a very large one keep less garbage (gc.go).
package tuning

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
)

const (
	sampleInterval = time.Second
	// startupTime is when the garbage of the start is given back. An idle process would keep it for minutes.
	startupTime = 30 * time.Second
	// largeHeap is a live heap that means a long queue.
	largeHeap = 32 << 20
)

// load is how hard the process worked during one sampleInterval.
type load struct {
	cores    float64 // This is its CPU time divided by the interval.
	liveHeap uint64  // This many bytes survived the last collection.
}

// Run adjusts the runtime to the load until ctx ends.
func Run(ctx context.Context) {
	slowMonitorThread()
	freeMemory := time.AfterFunc(startupTime, debug.FreeOSMemory)
	defer freeMemory.Stop()

	busyThreads := min(max(runtime.GOMAXPROCS(0), minBusyThreads), maxBusyThreads)
	setThreads(1)
	gcPercent := defaultGCPercent
	previousCPU := cpuTime()
	for wake.After(ctx, sampleInterval) {
		cpu := cpuTime()
		current := load{cores: float64(cpu-previousCPU) / float64(sampleInterval), liveHeap: liveHeap()}
		previousCPU = cpu

		setThreads(threadsFor(current, runtime.GOMAXPROCS(0), busyThreads))
		wanted := gcPercentFor(current)
		if wanted != gcPercent && os.Getenv("GOGC") == "" {
			gcPercent = wanted
			debug.SetGCPercent(gcPercent)
		}
	}
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // It fails only on a bad pointer.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
