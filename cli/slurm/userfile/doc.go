// Package userfile deals with the paths and files that users name in options.
//
// It reads text files whatever editor wrote them, and expands the "~" that no shell saw. It also guards against two
// mistakes that lose work: a path in a shell's notation that would be taken literally, and an output file that would
// overwrite one of the job's own inputs.
//
// A path may lead to a file system that hangs, where even a stat cannot be killed. So the checks look at as few files
// as they can, and the node checks again when it opens a job's files.
package userfile
