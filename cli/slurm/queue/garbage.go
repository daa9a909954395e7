package queue

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// postponeCollection keeps the garbage collector from running until the process has grown large, or resume is called.
// Nearly all that an ordinary listing allocates is needed to its end, so collecting meanwhile only costs time.
func postponeCollection() (resume func()) {
	const firstCollectionAt = 64 << 20
	memoryLimit := debug.SetMemoryLimit(-1) // A negative limit only reads the present one.
	debug.SetMemoryLimit(min(memoryLimit, firstCollectionAt))
	gcPercent := debug.SetGCPercent(-1)
	resume = sync.OnceFunc(func() {
		debug.SetGCPercent(gcPercent)
		debug.SetMemoryLimit(memoryLimit)
	})
	// Nothing refers to this object, so its cleanup runs after the first collection.
	runtime.AddCleanup(new(*int), func(resume func()) { resume() }, resume)
	return resume
}
