// Package queue is squeue, sinfo and sprio: the commands that list the cluster's present state, in columns that the
// user chooses by letter or by name.
//
// Each command has a file with its options and its work, and a file of its fields. The options that they have in
// common are in listing.go.
package queue
