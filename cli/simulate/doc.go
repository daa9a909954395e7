// Package simulate is `skerry simulate`, which replays a job log through the real scheduler and measures the waits.
//
// The log, or trace, is in the Standard Workload Format of the Parallel Workloads Archive (trace.go). The machine is
// one node with as many identical processors as the trace's header says. The replay (replay.go) jumps from each
// submission or end of a job to the next, and calls [sched.Pass] at each, as the leader would. The scheduler sees a
// job's size, owner and time limit, and never its run time, which only decides when the job ends.
//
// A replay reads no clock, so the same trace and policy always give the same schedule.
package simulate
