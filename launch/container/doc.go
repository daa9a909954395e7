// Package container has Apptainer start the container that a step's tasks run in.
//
// A step has one container on each of its nodes. These processes keep it, all as the user and in the step's cgroup:
//
//	skerry-container start     finds the image, pulling it if need be (start.go, cache.go), and runs
//	  apptainer exec ...       which makes the namespaces and mounts the image, and runs
//	    skerry-container hold  which reports what it finds inside, and then waits to be killed (hold.go)
//
// The supervisor starts the first with a [Spec], and gets back a [Ready]. It then starts each task itself, in the
// namespaces of the last. An `apptainer exec` around each task would stand between it and its signals, and would lose
// the image at the TERM that the task is meant to handle. It would also give each rank a user namespace of its own,
// which keeps MPI libraries from reading their neighbours' memory.
//
// These must always hold:
//   - Nothing here has more rights than the user, so the supervisor trusts no message further than it does the user.
//   - Any of these processes may be killed at any moment. So every lock is an flock, and a file in the cache gets its
//     name only when it is whole.
package container
