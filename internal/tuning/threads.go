package tuning

// This file keeps GOMAXPROCS at one for as long as that is enough. A message passes through several goroutines, and
// with more threads the runtime wakes another for each of them. Job arrays run 10% slower without this.

import (
	"runtime"
	"sync"
)

const (
	// A process gets more threads above busyCores, and goes back to one below calmCores. The gap prevents flapping.
	busyCores = 0.6
	calmCores = 0.3

	// minBusyThreads holds on a small machine too, since some threads may be waiting in the kernel.
	minBusyThreads = 4
	// maxBusyThreads holds on a large machine, where more threads would only look for work.
	maxBusyThreads = 16
)

// threadsFor returns the number of threads for a load. A process with a large heap counts as busy, because its passes
// and collections take long and must not hold up calls.
func threadsFor(l load, currentThreads, busyThreads int) int {
	switch {
	case l.cores > busyCores || l.liveHeap > largeHeap:
		return busyThreads
	case l.cores < calmCores:
		return 1
	default:
		return currentThreads
	}
}

// mappedReads counts the calls of ReadMapped that are under way. Its lock is also held for each change of GOMAXPROCS.
var mappedReads struct {
	sync.Mutex
	count int
}

// ReadMapped runs a function that reads a memory-mapped file, and makes sure that the process has other threads
// meanwhile. Unlike a system call, a page fault keeps its thread, so with only one a slow disk would stop everything.
func ReadMapped(read func() error) error {
	mappedReads.Lock()
	mappedReads.count++
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(minBusyThreads)
	}
	mappedReads.Unlock()

	defer func() {
		mappedReads.Lock()
		defer mappedReads.Unlock()
		mappedReads.count--
	}()
	return read()
}

// setThreads does nothing during ReadMapped, since a change stops the program until each page fault is over.
func setThreads(count int) {
	mappedReads.Lock()
	defer mappedReads.Unlock()
	if mappedReads.count == 0 {
		runtime.GOMAXPROCS(count)
	}
}
