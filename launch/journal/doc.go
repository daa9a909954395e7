// Package journal keeps a supervisor's runs on disk, so that they outlast a crash or a loss of power.
//
// A journal is a file of [Record]s, each of which is one change: a run or a step has started, an event has happened,
// or something may be forgotten. A [Journal] also keeps their sum in memory, and writes the file anew from that
// whenever it is full, so the file stays as small as the runs that are not forgotten.
//
// The supervisor syncs a run's start before it forks anything, and a result before it reports it. So a run that the
// journals do not know has never run on this node. The cluster relies on that to start such a run again, for as long
// as the journals' [ID] stays the same.
//
// These must always hold:
//   - A record whose callback reported success is found after any crash, or else the file is known to be damaged.
//   - A write that a loss of power cut off is not damage, since nobody was told of it.
//   - When records are lost, the id changes before a repair hides the loss, and only once their runs are dead.
//   - A journal has one writer: the process that has its slot's lock. That is the supervisor, which uses
//     [Store.Open], or else the daemon, which uses the other methods of [Store].
package journal
