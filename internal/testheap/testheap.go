// Package testheap measures memory, for tests. It sees the whole process, so those tests must not run in parallel.
package testheap

import "runtime"

// Live returns the bytes of the heap that are still in use.
func Live() int {
	runtime.GC()
	runtime.GC() // A sync.Pool lets go only at the second collection.
	return int(stats().HeapAlloc)
}

// AllocatedBy returns the bytes that a function allocates, whether or not it keeps them.
func AllocatedBy(run func()) int {
	before := stats().TotalAlloc
	run()
	return int(stats().TotalAlloc - before)
}

// Stacks returns the bytes that goroutines have for their stacks.
func Stacks() int { return int(stats().StackInuse) }

func stats() *runtime.MemStats {
	s := new(runtime.MemStats)
	runtime.ReadMemStats(s)
	return s
}
