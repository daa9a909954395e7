// Package shm removes the shared-memory segments that a step's MPI library leaves in /dev/shm when it crashes.
//
// People also stage data there, so a file is removed only if all of these hold:
//   - Its whole name is one that such a library gives its segments.
//   - It is the step's. The kernel must have said that one of the step's processes made it. Where the kernel does not
//     tell, the file must have appeared while the step ran, and have been seen mapped for writing by one of them.
//   - Once the step's processes are dead, nobody has it open or mapped, and it is not executable.
//
// After any failure or doubt, the file stays.
//
// The Watcher's lock comes before any that the functions of a [Step] take. No other lock is held during those calls.
package shm

// Step is what a Tracker needs to know of a step.
type Step struct {
	UID uint32
	// Processes lists the step's living processes.
	Processes func() []int
	// HasTask reports whether a process is or was one of the step's tasks.
	HasTask func(pid int) bool
	// Launching reports whether tasks are still being started, so that HasTask may not know one yet.
	Launching func() bool
}

// Tracker finds the segments of one step.
type Tracker interface {
	// BeforeKill must be called just before the step's processes are killed.
	BeforeKill()
	// Sweep removes the step's segments and ends the tracking. It must follow the death of the step's last process.
	Sweep()
}

// Track must be called before the step's first process starts. Without a watcher, it polls.
func Track(watcher *Watcher, step Step) Tracker {
	if watcher == nil {
		return startPolling(step)
	}
	return watcher.track(step)
}
