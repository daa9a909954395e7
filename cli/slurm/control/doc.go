// Package control is scontrol, scancel and sbcast: the commands that act on jobs, nodes and reservations that exist.
//
// scontrol has commands of its own. scontrol.go reads and dispatches them, the files show*.go print things, and the
// files update*.go change them.
//
// Scripts call these commands with shell variables that may be unset. So an empty argument or an empty list is always
// refused, and never taken to mean every job.
package control
