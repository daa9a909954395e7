// Package raftlog keeps raft's log and vote on disk. Unlike a B-tree store, it checksums every entry and needs only
// one sync for a batch.
//
// The [Log] is a series of append-only files, called segments, each named after its first entry (segment.go). An entry
// is stored as one record (record.go). The [Vote] is a file of one sector.
//
// # What must hold
//
//   - An entry is safe once [Log.Sync] has returned, and is then never lost in silence.
//   - A write that a crash cut short is dropped at the next [Open]. Anything else that is wrong is [ErrDamaged].
//   - Only the newest segment can end in such a write, because a segment is synced before the next is begun.
//   - After a failed sync every later one fails too, until the log is opened again.
//   - A full disk does not stop the log at once: it has a reserve of a few MiB, and the vote needs no new space.
package raftlog
