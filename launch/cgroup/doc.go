// Package cgroup confines, measures and kills the processes of jobs and steps.
//
// The supervisor opens one [Tree], which is a cgroup beneath its own. Each job is a [Group] in the tree, and each step
// is a Group in its job. Only steps contain processes, and the limits of a job bind all of its steps:
//
//	the supervisor's cgroup / tree / job / step
//
// Each [Controller] is used in the hierarchy where it is mounted, so one machine may use both v1 and v2. On v1 a group
// has a directory in each hierarchy that it needs, and on v2 it has one. A [Location] lists those directories.
//
// [Open] never fails. It uses what the machine allows, and lists the rest in [Tree.Missing]. With no cgroups at all, a
// Group still finds and kills its processes, by a [Mark] that they inherit.
//
// containerd/cgroups, which the comments call "the library", creates, limits, reads, freezes and kills cgroups. All
// such calls are in v1.go and v2.go. Wherever this package uses a cgroup's file itself, a comment says why.
//
// These must always hold:
//   - A call that a signal interrupts is made again, and no loop waits without a bound, not even one of the library's.
//   - What cannot be read is never taken for empty or gone.
//   - A living process keeps its tree locked, and no other process removes or lists anything in it.
package cgroup
