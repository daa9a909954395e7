// Package replica is a node's copy of the cluster's state and of its history of ended jobs.
//
// A [Replica] does four jobs, each in a file of its own:
//
//   - It is raft's FSM (fsm.go). It applies each committed entry to the state, and hands the rows that this makes to
//     history. A snapshot holds the state alone, with the number of history's last row.
//   - It looks after history (upkeep.go): it flushes, verifies and prunes the file, and says what is wrong with it.
//   - It copies rows between replicas (copy.go). A replica that was restored from a snapshot, or whose file was
//     damaged, lacks a range of rows. That is history's gap, and the log no longer has the entries to fill it.
//   - It writes backups of the state and history, and recovers a cluster from one (backup.go).
//
// Every daemon makes a Replica, since any node may be chosen to hold a copy. Until [Replica.Open] it stays empty.
//
// # What must hold
//
//   - Only Apply and Restore change the state. Everyone else reads it inside [Replica.Locked].
//   - No entry is skipped. One that cannot be read stops the daemon, and no later entry or snapshot is taken.
//   - A snapshot is written only after history has been flushed, because raft then drops the entries that could make
//     the unflushed rows again.
//   - A replica with a gap is not [Replica.Ready], and so is not given a vote.
//   - Only the leader abandons a gap, and only when each of the other replicas has said that it lacks the rows too.
//     A replica that does not answer may have them, so the gap then stays open.
//   - A backup that is damaged or cut short changes nothing in the directory that was to be recovered.
//
// # Locks
//
// Replica.mu is taken before any of history's locks. It is not held while history is flushed, copied or pruned.
package replica
