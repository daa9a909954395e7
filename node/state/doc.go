// Package state is the cluster's replicated state, and the one function that changes it.
//
// [State.Apply] takes an [Entry] of the raft log and returns its [Effects]. It serves live work, failover and restart
// alike, and acting on the effects is the leader's separate step. Ended jobs leave the state as rows for history.
// What admins and skerry itself do also leaves audit records, as audit.go describes.
//
// A job is PENDING until a plan starts it, and then RUNNING or SUSPENDED. Whatever ends it makes it COMPLETING, and it
// takes its final state when each of its nodes has released it or is lost. A requeue makes it PENDING again as a new
// attempt. All waiting elements of an array share one job record, from which each is detached when it starts.
//
// These must always hold:
//
//   - Apply reads no clock and no disk, and never depends on the order of a map. So every replica that applies the
//     same entries holds the same state.
//   - Apply goes by the rules of the format that an entry was written in, as format1.go describes.
//   - Apply checks each entry again, since the state may have moved on after the leader decided. No entry, however
//     malformed, may stop it.
//   - An alloc stays booked until its node, or an admin, has said that nothing of the run remains. A job runs again
//     only when none of its allocs is booked.
//   - A job or a node that the state holds is never changed in place. A change copies it, and gives the copy to put.
//     So a State is not safe for concurrent use, but all that it hands out may be read without a lock.
package state
