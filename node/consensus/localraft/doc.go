// Package localraft runs hashicorp/raft on this node, over the replica's files and the bus's streams.
//
// An [Instance] is one life of raft, from [Start] to [Instance.Close]. It feeds committed entries to an [FSM]. While it
// leads, a [Proposer] adds entries. The package knows nothing of gossip, or of who should vote.
//
// # What must hold
//
//   - StoreLogs returns only once the entries are safe on disk, on the leader as on a follower.
//   - An entry is applied only if it entered the log in the term for which it was proposed.
//   - No timer decides what is safe. The changes below alter when a message is sent, and never who gets a vote.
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
//	heartbeats.go   A heartbeat whose answer is late is sent again, on other connections.
//	heartbeats.go   A heartbeat of a newer term is refused.
//	campaign.go     A follower gives its leader up after exactly one timeout of silence.
//	campaign.go     After that, voters take turns to ask for pre-votes, and ask again if they are refused.
//	deadlines.go    A request may take any time while it makes progress, and fails at both ends when it makes none.
//	entries.go      Raft holds only stubs of the FSM's entries, and a request is bounded in bytes.
//	entries.go      A request commits nothing past its own last entry.
//	staletail.go    A follower whose log ends in stale entries can go on from a snapshot.
//	election.go     Elections last longer while disks are slow.
//	election.go     A sole voter does not wait to be elected.
//	stores.go       A failure of the disk aborts the instance, where raft would panic.
//	stores.go       A snapshot is synced as it is written, so that the log's syncs do not wait for all of it.
//	compaction.go   The log is bounded in bytes and in time to replay, as well as in entries.
//	fsm.go          A sole voter waits for a second copy of each entry.
//	proposer.go     An entry that reaches raft in a later term is ignored.
//	proposer.go     Raft is given new entries only up to a number of bytes at a time.
//	instance.go     A check of leadership counts only voters, and no wait outlasts the instance.
package localraft
