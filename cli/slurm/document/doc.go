// Package document writes the JSON of Slurm's data parser v0.0.41, for --json and for the REST routes alike.
//
// A document is a list, such as of jobs or nodes, with a few fields around it. A [Writer] writes the list item by item,
// so that no document is ever held whole. Each kind of item is one function that returns an [Object], with a line for
// each field. Those that need the internals of one command, as sacct's and sinfo's do, are beside that command.
//
// # What must hold
//
//   - Every field of Slurm's is there, with its type, since generated clients fail without it. A list is never null.
//   - What skerry does not have is unset in Slurm's way: an empty text or list, a zero, or an [Unset] number.
//   - A document says no more than the text commands do. Both get jobs from the leader with others' private parts gone.
//   - Nothing here reads the files or the environment of its process, which may be the daemon's.
package document
