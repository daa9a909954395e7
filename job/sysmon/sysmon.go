// Package sysmon quietens the Go runtime's monitor thread.
//
// While a process has work, that thread wakes every 20 µs. skerry's daemons do a little work very
// often, so on a virtual machine those wake-ups were an eighth of their CPU time.
package sysmon

import (
	"os"
	"runtime"
)

// Slow lets the kernel put off the thread's timer by a millisecond. Without root it changes nothing.
func Slow() {
	threads, err := os.Open("/proc/self/task")
	if err != nil {
		return
	}
	defer threads.Close()
	// The kernel lists threads as they were made, and the monitor is the first that the runtime makes.
	if ids, _ := threads.Readdirnames(2); len(ids) == 2 && os.WriteFile("/proc/"+ids[1]+"/timerslack_ns", []byte("1000000"), 0) == nil {
		// It is also what relieves a thread that blocks in the kernel, so a few must be to spare.
		runtime.GOMAXPROCS(max(4, runtime.GOMAXPROCS(0)))
	}
}
