package submit

import (
	"slices"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
)

// sbatchTable is all of sbatch's options.
func (o *submitOptions) sbatchTable() option.Table {
	table := slices.Concat(o.jobOptions("SBATCH"), o.launchOptions(), o.containerOptions(), o.sbatchOwnOptions())
	table.AddVariables("export", "SBATCH_EXPORT")
	table.AddVariables("open-mode", "SBATCH_OPEN_MODE")
	return table
}

func (o *submitOptions) sbatchOwnOptions() option.Table {
	request := &o.request
	return option.Table{
		option.Parsed("-a --array=INDEXES $SBATCH_ARRAY_INX", &o.array, withPhrase(job.InvalidArray, job.ParseArray),
			"Submit an array, such as 1-100, 1,3,5 or 0-20:2; with %N, at most N run at once."),
		option.Parsed("-o --output=PATTERN $SBATCH_OUTPUT", &request.Files.Stdout, parseFilePattern,
			"File for standard output (default slurm-%j.out, or slurm-%A_%a.out)."),
		option.Parsed("-e --error=PATTERN $SBATCH_ERROR", &request.Files.Stderr, parseFilePattern,
			"File for standard error (default: with the output)."),
		option.Parsed("-i --input=PATTERN $SBATCH_INPUT", &request.Files.Stdin, parseFilePattern,
			"File for standard input (default /dev/null)."),
		option.Parsed("--wrap=COMMAND", &o.wrap, parse.Pointer(parse.Text),
			"Run this line with sh, in place of a script."),
		option.Flag("--parsable", &o.parsable,
			"Print only the job's id."),
		option.Flag("-W --wait $SBATCH_WAIT", &o.wait,
			"Wait for the job to end, and exit with its status."),
		option.Assign("--requeue $SBATCH_REQUEUE", &request.Requeue, job.RequeueLeased,
			"Let the job run again even while a node of it is silent."),
		option.Assign("--no-requeue $SBATCH_NO_REQUEUE", &request.Requeue, job.RequeueNever,
			"Never run the job again."),
		option.Parsed("--kill-on-invalid-dep=yes|no", &o.keepInvalidDependency, parseIsNo,
			"Whether to cancel the job when its dependency can never be met (default yes)."),
		option.Text("--export-file=FILE|FD", &o.exportFile,
			"Take the variables from NAME=VALUE entries separated by NUL."),
		option.Flag("--get-user-env[=MODE] $SBATCH_GET_USER_ENV", &o.getUserEnv,
			"Add the variables that your login shell has on this machine, as an --export without ALL does."),
		option.Flag("--ignore-pbs $SBATCH_IGNORE_PBS", &o.ignorePBS,
			"Do not read #PBS and #BSUB lines."),
		option.Func("--priority=N|TOP", o.setPriority,
			"Put the job ahead of others. As in Slurm, it is ignored unless you are an admin."),
		option.Ignore("--wait-all-nodes=0|1", "A job starts only on nodes that are ready."),
		option.Refuse("--cpu-bind=KIND --cpu_bind", "it is an option of srun; move it to the script's srun line"),
		option.Refuse("--mpi=KIND", "it is an option of srun, which needs none to start an MPI program; leave it out"),
		option.Refuse("--batch=FEATURES", "the script runs on the job's first node; use --constraint"),
	}
}

// parseIsNo is parse.YesNo for a field whose sense is the opposite of its option's.
func parseIsNo(text string) (bool, error) {
	yes, err := parse.YesNo(text)
	return !yes, err
}

// setPriority keeps a priority to set after the submission. As in Slurm, a priority of zero holds the job instead.
func (o *submitOptions) setPriority(text string) error {
	priority, err := parse.Priority(text)
	if err != nil {
		return err
	}
	if priority == 0 {
		o.request.Hold = true
	} else {
		o.priority = &priority
	}
	return nil
}

func sbatchDetails() string {
	return "Options may also stand in #SBATCH lines, before the script's first command. These #PBS options are\n" +
		"read there too, and as in Slurm they win: -a -A -d -e -h -j -J -l -m -M -N -o -p -q -r -t -v -V -w -W -z. " +
		`Of -l: walltime cput
mem pmem nodes (ppn, gpus) select (ncpus, mpiprocs, ompthreads, mem, ngpus) ncpus procs place nice.
These have no effect: -c -C -k -P -R -S -u -X. These #BSUB options are read: -cwd -e -J -m -M -n -o -q -W -x.
Any other line that looks like a directive and is not read gets a warning, and skerry show lists it.
File names may hold %j (job), %A and %a (array and index), %x (name), %u (user), %N (node) and %%, and may start with ~.
A script may take 4 MiB, the environment and arguments 2 MiB, and an array 1,000,000 elements.
` + pluginDetails()
}
