// Package directive reads the #SBATCH, #PBS and #BSUB lines of a batch script, as settings of sbatch's options.
//
// [Read] is the way in. It reads the same lines as Slurm does: those before the script's first command, with their
// prefix at the very start. The options of PBS and LSF are first translated into sbatch's, and then parsed as those.
//
// Slurm passes over every other line in silence, so that a typing mistake can cost a job its time limit. Here, no
// line that looks like a directive is dropped unnoticed: it is read, refused, or listed in [Directives.Unread].
package directive
