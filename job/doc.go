// Package job is skerry's vocabulary: what is asked for, what is granted, and what became of it. It has types, their
// parsers and their wording, and does no I/O. Every part of skerry that deals with jobs imports it.
//
// # From a request to an end
//
// A command reads its options into a [Request], whose [Shape] is the resources that it asks for, and a [Program],
// which is what to run. The leader accepts those as a [Job], which waits until the scheduler gives it an [Allocation]:
// one [NodeAlloc] for each of its nodes, with exact CPUs, GPUs and memory.
//
// Everything that jobs book is a [Resource], which comes in a [Pool] on a node or in the cluster. CPUs, memory and
// whole GPUs have fields of their own. Any other resource is only data: a [Quantity] in a shape, a limit or an
// [Amount], and a [PoolAlloc] in an alloc.
//
// The job then runs. Each attempt at it is a [Run], and a requeue begins the next. A run launches its tasks in steps.
// The batch script is one [Step], and each srun makes another from a [StepRequest]. A step has a [StepAlloc] on each
// of its nodes, and each of its tasks has a rank, counted from 0.
//
// A job or a step ends in a [State], with the [Exit] of its program. If skerry, an admin or a fault ended it, it also
// has a [Cause], which [Cause.Sentence] puts into words. Each node reports the job's [Usage].
//
// An [Array] is many jobs, called elements, from one submission. One Job stands for all the elements that wait alike,
// so an array of a million costs little. A [Ref] is how a user names a job, elements or a step.
//
// # What must always hold
//
//   - These types are sent between releases and stored, so a field keeps its json name and its meaning for ever, even
//     when its Go name changes. A new field needs a format tag, as package wire describes.
//   - A Job or Step that is reachable from the cluster's state is never changed in place. A change makes a copy, so
//     readers need no lock.
//   - Every time in a Job is on the leader's clock.
//   - What only the owner and admins may read is removed by [Job.Public], so a new private field must be cleared there.
package job
