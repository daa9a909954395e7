// Package column lays rows out in Slurm's three languages for columns:
//
//	"%.10i %j"        squeue --format, read by [Fields.ParseLetters]
//	"JobID:.10,Name"  squeue --Format, read by [Fields.ParseNames]
//	"JobID%-20,Name"  sacct --format, read by [Fields.ParseReport]
//
// A command lists its [Fields], parses the user's choice of them into a [Layout], and prints its rows with that.
//
// Every value passes through job.Printable, and no value can add a column to a line that a program will cut up.
// The text between values is printed as it is, since clients ask for control characters as separators.
package column
