// Package schema holds the types that calls carry and that the raft log or its snapshots also store.
//
// A change to one of them is a change of the stored format. The leader copies a command's request into an entry as it
// is, and every voter of every release in the cluster must read that entry in the same way, for as long as a log or
// a backup holds it. So:
//
//   - A field keeps its json name and its meaning for ever, and so does the text of a verb or a code.
//   - A new field needs a format tag, as package wire describes. A test in package state fails without one.
//   - Applying an entry calls [JobFilter.Passes], so its result for a stored filter must never change.
//
// A type that is only sent, and never stored, belongs in package api. That package has an alias for each name here,
// so commands need not import this one.
package schema
