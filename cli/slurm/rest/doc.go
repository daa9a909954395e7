// Package rest answers the routes of slurmrestd's v0.0.41, on the daemon's web listener.
//
// It is a client of the local daemon, as a command is, and passes the caller's token on with each call. The documents
// are those of --json. A job's description becomes options of sbatch (submit.go) or keys of scontrol (update.go), and
// the parameters of a query become options of sacct or sshare. So there is one reader for each kind of value.
//
// # What must hold
//
//   - It has no key and names no user. A request can do what its token's user can on the socket, and no more.
//   - It runs in the daemon's process, so no value from a request may lead to a look at a file. The converters in
//     values.go refuse what sbatch would take for a host file, or would expand.
//   - Nothing of that process, such as its variables, its directory or its umask, goes into a job.
//   - A field that has no effect is refused, or gets a warning, by its name.
//   - One user cannot keep others from being answered (turns.go), and no list is held whole.
package rest
