// Package localraft runs hashicorp/raft on this node, over the replica's files and the bus's streams.
//
// An [Instance] is one life of raft, from [Start] to [Instance.Close]. It feeds committed entries to an [FSM]. While it
// leads, a [Proposer] adds entries. The package knows nothing of gossip, or of who should vote.
//
// # What must hold
//
//   - StoreLogs returns only once the entries are safe on disk, on the leader as on a follower.
//   - An entry is applied only if it entered the log in the term for which it was proposed.
//   - After a failure of its disk that raft cannot be told of, an instance is aborted: it sends nothing more, and
//     applies nothing more. Its owner closes it and starts another.
//
// # Where raft's behaviour is changed
//
// Each change is made in one place, whose comment gives the fault that it mends.
//
//	streams.go      A connection is made to one replica, and not to whichever is on its node now.
//	transport.go    A follower that was down is tried again promptly.
//	transport.go    A request for a vote gets past connections from before the voter's restart.
//	election.go     Elections last longer while disks are slow.
//	election.go     A sole voter does not wait to be elected.
//	stores.go       A failure of the disk aborts the instance, where raft would panic.
//	compaction.go   The log is bounded in bytes as well as in entries.
//	fsm.go          A sole voter waits for a second copy of each entry.
//	proposer.go     An entry that reaches raft in a later term is ignored.
//	instance.go     A check of leadership counts only voters, and no wait outlasts the instance.
package localraft
