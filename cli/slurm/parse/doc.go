// Package parse reads the values that users give to Slurm's commands: counts, sizes, times, lists and host lists.
//
// Most of its functions are a [Parser], so that a line of an option table can name one. Each takes what Slurm takes.
// An error quotes the value, cut to a readable length, and says what to write instead. The caller adds the name of
// the option.
package parse
