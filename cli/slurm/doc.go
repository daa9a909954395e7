// Package slurm is the way in to Slurm's commands: [Run] runs one by its name, and [Manuals] describes them all.
//
// The commands print what Slurm prints, because programs parse it. Advice goes only to a terminal, and warnings go to
// standard error wherever that leads. Each command has one table of options, from which its parser, its --help, its
// manual page and docs/slurm-options.md all come. To find where an option takes effect, search for its long name:
// its line in the table names the field that it sets.
//
// The commands are in four families, none of which imports another:
//
//	submit       sbatch, srun, salloc and sattach, which turn options into a request
//	queue        squeue, sinfo, sprio and sdiag
//	accounting   sacct, sstat, seff, sreport, sshare and sacctmgr
//	control      scontrol, scancel and sbcast
//
// Package rest serves the same over HTTP, from the daemon. It is built on the families, and they on these packages:
//
//	interactive  what srun, salloc, sattach and skerry's shell do once their options are read
//	injob        what skerry's shell, attach, ssh-proxy and forward run inside a job
//	document     the JSON that --json prints
//	query        calls to the cluster, with failures in Slurm's words
//	command      a command's streams, environment, help and exit status
//	parse        the values that users write: counts, times, host lists
//	format       the values that Slurm prints, and columns of them
//	userfile     the paths and files that users name
//	option       command lines, input variables and KEY=VALUE arguments
//	slurmtest    a fake daemon for tests
//
// Every start of the binary pays for package-level initialisation, so tables of options and fields are built by
// functions, and only the command that runs calls them.
package slurm
