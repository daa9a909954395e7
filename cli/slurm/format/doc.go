// Package format writes values as Slurm prints them: times, durations, sizes, TRES lists, and the states of jobs and
// nodes. Programs parse this text, so it follows Slurm even where Slurm is odd.
//
// Plain functions write the values that always look the same. A [Formatter] writes those that depend on the time, the
// user's environment or a command's options. A [JobRow] works out what squeue, sacct and scontrol all say of a job or
// a step. The child package column lays such values out in columns.
package format
