// Package spawn starts processes with their cgroups, ids, limits and umask in place before their first instruction,
// and reaps every child of the caller.
//
// os/exec cannot do this. It sets no ulimit or umask, and cannot enter a v1 cgroup. It also stalls the garbage
// collector, and so the whole program, while a child waits on a frozen cgroup or a hung file system.
//
// No Go code can run in a new child, since it borrows the parent's memory and has no runtime. So [Start] works thus:
//  1. It writes down, as data, every system call that the child is to make, up to its execve (child.go, syscalls.go).
//  2. A few lines of assembly clone a child that makes those calls and stores each result. The thread that cloned it
//     waits, as after vfork, until the child has run its program or has exited (clone.go).
//  3. It reads the results, which tell whether the child failed and where (child.go).
//
// One goroutine waits for all children, and passes each exit to its [Process] (reap.go).
//
// These must always hold:
//   - A program that uses this package starts no child in any other way, since the reaper would take its exit.
//   - All memory that a child's calls point to is pinned until the child has run its program or has exited.
//   - A child that hangs blocks only the goroutine that started it. After [Isolate], it also keeps none of the
//     caller's files open.
package spawn
