// Package supervisor is the process that runs a node's jobs. It is the parent of every task, enforces limits by
// itself, and outlives the daemon. The daemon starts it on demand, through package launch, and it exits when it has
// neither work nor a daemon.
//
// # The way of a run
//
// A command from the daemon (commands.go) makes a run. The run's goroutine (run.go) puts it on record while it makes
// its cgroup, then makes its scratch directory and runs the prolog. From then on its steps may start.
//
// Each step has a goroutine too (step.go). It makes the step's cgroup, has the tasks started (step_launch.go), and
// waits for them to exit or for the step to be stopped (step_stop.go). It kills whatever is left, and reports the
// step's result. The batch script is a step like any other, except that its end ends the run.
//
// A step with an image first has its container started, which its tasks then join (step_container.go).
//
// When the last step of a run that is ending is over, the run removes its cgroup, runs the epilog, removes its scratch
// directory, and reports its own result.
//
// # What must always hold
//
//   - A run is on disk before its first process starts, and an event is on disk before the daemon hears of it.
//   - No run starts twice until it is forgotten, and no step starts twice within a run. Any command may be repeated.
//   - A result is reported only when no process of the step or the run remains, however long that takes.
//   - The first cause of a stop stands.
//   - A user's file system may hang at any time, and that delays no other job. It is touched only with the user's
//     rights, never under a lock, and by a goroutine that the step can end without.
//   - A supervisor that starts kills all that its predecessor left before it answers a daemon (recover.go).
//
// # Locks
//
// A goroutine takes locks in this order. A method whose name ends in Locked needs run.mu.
//
//  1. supervisor.serveMu is held while a daemon is being served, so that the next one waits its turn.
//  2. The lock of a run's meter.Run, and that of the shm.Watcher, are held while they call back into a run or a step.
//     Neither is taken under the other. So no method of either package may be called under run.mu.
//  3. run.mu guards one run and all of its steps.
//  4. Every other lock guards the fields of its own type, and none of the above is taken under it: those of the
//     registry, activity, watchdog, errorFile, logFile, journal and a step's streams.
//
// # The packages beneath
//
//	task   puts together each process that a step starts
//	grant  turns an alloc into threads, bytes and devices
//	meter  measures what runs and steps use
//	hook   runs the prolog and the epilog
//	shm    removes the shared memory that MPI libraries leave behind
package supervisor
