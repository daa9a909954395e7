// Package sched decides which waiting jobs start, where they run, and why the others wait.
//
// [Pass] is the way in. [Admit], [Explain], [Estimates], [CanExtend] and [PlaceReservation] ask the same code other
// questions, so their answers agree with what a pass does. Package step lays steps out within a job.
//
// # Resources
//
// A node offers pools (job.Pool): its CPUs, its memory, each GPU and each kind of counted device. What is free or
// booked on a node is a vector, with one number for each pool. The cluster's own pools, such as licences, belong to one
// more node that has no CPUs, so they are booked, planned and preempted like the rest. Three rules lie on top of that
// arithmetic: which CPU ids a job gets (cpus.go), which GPUs (gpus.go), and that jobs without GPUs leave some CPUs for
// each idle GPU (offer.go). A GPU's pool is its memory: a share books some of it, and a job for a whole card all.
//
// # The timeline
//
// The timeline (timeline.go) holds every node's bookings, with times that count from now. There are three kinds.
//
//   - A running job is booked until its time limit. That is never a guess, so what is planned on it is a promise.
//   - A planned start is booked from the earliest moment at which a waiting job is sure to fit (backfill.go).
//   - A claim stands in for a planned start when that moment depends on jobs without time limits (claim.go).
//
// # Placing one job
//
// A demand (demand.go) is a job's request as it applies in one partition. A window (window.go) is a stretch of the
// timeline, perhaps with some jobs taken as gone. Every question is put as "does this demand fit in that window?":
//
//  1. Each node makes an offer of what it has free throughout the window (offer.go).
//  2. A node whose offer can hold a part of the job is a candidate (candidate.go).
//  3. The search chooses an island, then leaf switches, then nodes, and deals the tasks to them (place*.go).
//     A job that starts now then moves to nodes that use the GPUs better, if there are any (place_gpus.go).
//  4. A grant turns that into exact CPUs, GPUs and memory, with the bookings that go with them (grant.go, alloc.go).
//
// # The phases of a pass
//
//  1. The running jobs are booked.
//  2. Each waiting job that is not held, blocked or at a limit gets a position in the queue (queued.go, order.go).
//  3. Jobs take turns in that order (turn.go). A job starts if it fits for its whole time limit without delaying a
//     planned start. If not, it may preempt others (preempt.go). If not, it waits (wait.go).
//     Where there are accounts, those decide whose job is next (shareholder.go). A job's limits and budget are its
//     quota (quota.go).
//  4. The first job to wait in each backfill class, which is the jobs that compete for the same nodes and resources,
//     gets a planned start. From then on the pass backfills: the rest are ordered by cost alone.
//
// # The prefilter
//
// Most of a long queue cannot start, and a search for each job would take seconds. So when a job fails, the pass notes
// an upper bound on what its backfill class can still get, and that jobs just like it need not try (prefilter.go).
// The prefilter only saves time: it must never rule out a job that would have started.
//
// # What must hold
//
//   - Nothing here reads a clock, does I/O or changes its arguments, so equal inputs give equal plans.
//   - The caller commits a plan before it launches from it. Otherwise a new leader could give out the same CPUs again.
//   - No pool is booked beyond its size, and no start delays a planned start.
//   - The search is exact: a job that fits is found to fit. The exceptions are the searches with a named bound.
//   - A pass takes bounded effort. A job that it does not reach waits with the reason Priority.
//   - The [Ledger] is replicated state, so its arithmetic gives the same bits on every processor and in every release.
package sched
