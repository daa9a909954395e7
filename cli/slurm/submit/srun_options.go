package submit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
)

// srunTable is all of srun's options.
func (o *submitOptions) srunTable() option.Table {
	table := slices.Concat(
		o.jobOptions("SLURM"),
		o.interactiveOptions("SLURM"),
		o.launchOptions(),
		o.containerOptions(),
		o.stepPlacementOptions(),
		o.stepStreamOptions(),
		o.stepControlOptions(),
		unsupportedSrunOptions(),
	)
	// sbatch and salloc have no variables for most of these options.
	table.AddVariables("nodes", "SLURM_NNODES", "SLURM_JOB_NUM_NODES")
	table.AddVariables("ntasks", "SLURM_NPROCS", "SLURM_NTASKS")
	table.AddVariables("ntasks-per-node", "SLURM_NTASKS_PER_NODE")
	table.AddVariables("ntasks-per-core", "SLURM_NTASKS_PER_CORE")
	table.AddVariables("ntasks-per-socket", "SLURM_NTASKS_PER_SOCKET")
	table.AddVariables("ntasks-per-gpu", "SLURM_NTASKS_PER_GPU")
	table.AddVariables("cpus-per-task", "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK")
	table.AddVariables("chdir", "SLURM_WORKING_DIR", "SLURM_REMOTE_CWD")
	table.AddVariables("dependency", "SLURM_DEPENDENCY")
	table.AddVariables("export", "SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV")
	table.AddVariables("open-mode", "SLURM_OPEN_MODE")
	return table
}

// stepPlacementOptions say which job a step runs in, and which part of that job's allocation it gets.
func (o *submitOptions) stepPlacementOptions() option.Table {
	step := &o.srun.Step
	return option.Table{
		option.Parsed("--jobid=JOB $SLURM_JOBID $SLURM_JOB_ID", &o.srun.Job, parse.Pointer(job.ParseRef),
			"Run inside this job."),
		option.Assign("--exact $SLURM_EXACT", &step.Exact, new(true),
			"Take only the CPUs that the tasks need. A -c given to srun implies it."),
		option.Assign("--whole $SLURM_WHOLE", &step.Exact, new(false),
			"Take the job's whole share of each node."),
		option.Assign("--overlap $SLURM_OVERLAP", &step.Overlap, new(true),
			"Share CPUs with other steps."),
		option.Parsed("-r --relative=N", &step.Relative, parse.Pointer(parse.WholeNumber),
			"Start at the job's Nth node, counting from 0."),
	}
}

// stepStreamOptions say where the tasks' input comes from and where their output goes.
func (o *submitOptions) stepStreamOptions() option.Table {
	files := &o.request.Files
	stepOptions := &o.srun.Step.Options
	return option.Table{
		option.Func("-i --input=PATTERN|RANK|none $SLURM_STDINMODE",
			option.SetBoth(&files.Stdin, &o.srun.InputRank, parseStream),
			"Where input comes from, or the one task that gets it (default: all get srun's)."),
		option.Func("-o --output=PATTERN|RANK|none $SLURM_STDOUTMODE",
			option.SetBoth(&files.Stdout, &o.srun.OutputRank, parseStream),
			"Where output goes; %t in a name gives a file to each task."),
		option.Func("-e --error=PATTERN|RANK|none $SLURM_STDERRMODE",
			option.SetBoth(&files.Stderr, &o.srun.ErrorRank, parseStream),
			"Where errors go."),
		option.Flag("-l --label $SLURM_LABELIO", &stepOptions.Label,
			"Start each line of output with its task's rank."),
		option.Flag("-u --unbuffered $SLURM_UNBUFFEREDIO", &stepOptions.Unbuffered,
			"Pass output on without waiting for a line's end."),
		option.Flag("--pty", &o.srun.PTY,
			"Give rank 0 a terminal."),
	}
}

// parseStream reads either the pattern of a file, or the one rank that keeps srun's own stream.
// It returns neither for the default, in which every task has srun's stream.
func parseStream(text string) (pattern string, rank *int, err error) {
	if number, err := strconv.ParseUint(text, 10, 31); err == nil {
		return "", new(int(number)), nil
	}
	if strings.EqualFold(text, "all") || text == "-" {
		return "", nil, nil
	}
	pattern, err = parseFilePattern(text)
	return pattern, nil, err
}

// stepControlOptions say how a step's tasks are started and ended.
func (o *submitOptions) stepControlOptions() option.Table {
	stepOptions := &o.srun.Step.Options
	return option.Table{
		option.Parsed("-K --kill-on-bad-exit[=0|1] $SLURM_KILL_BAD_EXIT", &stepOptions.KillOnBadExit, parse.YesNo,
			"End the step when a task fails."),
		option.Parsed("-W --wait=SECONDS $SLURM_WAIT", &stepOptions.WaitAfterExit, parse.Seconds,
			"End the step this long after its first task exits; 0 is never."),
		option.Parsed("--cpu-bind=KIND --cpu_bind $SLURM_CPU_BIND", &stepOptions.CPUBind, parseCPUBind,
			"Bind tasks: none, threads, cores, sockets, ldoms, rank, map_cpu:LIST or mask_cpu:LIST."),
		option.Func("--mpi=KIND $SLURM_MPI_TYPE", option.SetBoth(&stepOptions.NoMPI, &o.listMPI, parseMPI),
			"none serves no PMI. PMIx and PMI-1 are otherwise both served, whichever of pmix and pmi2 is named."),
		option.Flag("--multi-prog", &o.multiProg,
			"PROGRAM is a file whose lines each give ranks and their command."),
		option.Flag("--external-launcher $SLURM_EXTERNAL_LAUNCHER", &o.srun.ExternalLauncher,
			"The step is the helper of an mpirun."),
		option.Flag("--quit-on-interrupt", &o.srun.QuitOnInterrupt,
			"One Ctrl-C ends the step."),
		option.Flag("-X --disable-status $SLURM_DISABLE_STATUS", &o.srun.DisableStatus,
			"Ctrl-C goes straight to the tasks. A second within a second ends the step."),
		option.Parsed("--prolog=PROGRAM $SLURM_PROLOG", &o.srun.Prolog, parseProgramOrNone,
			"Run this here before the step."),
		option.Parsed("--epilog=PROGRAM $SLURM_EPILOG", &o.srun.Epilog, parseProgramOrNone,
			"Run this here after the step."),
		option.Parsed("--task-prolog=PROGRAM $SLURM_TASK_PROLOG", &o.taskProlog, parseProgramOrNone,
			"Run this before each task, and obey the export, unset and print lines of its output."),
		option.Parsed("--task-epilog=PROGRAM $SLURM_TASK_EPILOG", &o.taskEpilog, parseProgramOrNone,
			"Run this after each task."),
		option.Parsed("--bcast[=PATH] $SLURM_BCAST", &o.bcast, func(text string) (*string, error) { return &text, nil },
			"Copy the program to this path on the job's nodes, and run the copy. "+
				"In a directory, written with a final / (default: the working one), it gets a new name."),
		option.Flag("-E --preserve-env", &stepOptions.PreserveEnv,
			"Leave the job's values in SLURM_NNODES, SLURM_NTASKS and SLURM_TASKS_PER_NODE."),
	}
}

// parseCPUBind checks a binding and keeps it as text, which is how it travels to the node.
func parseCPUBind(text string) (string, error) {
	_, err := job.ParseCPUBind(text)
	return text, err
}

func parseMPI(kind string) (none, list bool, err error) {
	switch {
	case kind == "none":
		return true, false, nil
	case kind == "list":
		return false, true, nil
	case kind == "pmi2" || kind == "openmpi" || strings.HasPrefix(kind, "pmix"):
		return false, false, nil
	}
	return false, false, fmt.Errorf("%.40q is not supported; leave --mpi out, or write none, pmix or pmi2", kind)
}

func parseProgramOrNone(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return "", nil
	}
	return text, nil
}

func unsupportedSrunOptions() option.Table {
	const onlyTheProgram = "--bcast sends only the program, as it is."
	return option.Table{
		option.Ignore("--accel-bind=FLAGS", "A step's tasks all see its GPUs."),
		option.Ignore("--msg-timeout=SECONDS", "srun waits for a leader as long as it takes."),
		option.Ignore("--slurmd-debug=LEVEL", "A node's faults are always reported."),
		option.Ignore("-T --threads=N", "srun needs no tuning."),
		option.Ignore("--compress[=KIND]", onlyTheProgram),
		option.Ignore("--bcast-exclude=PATHS", onlyTheProgram),
		option.Ignore("--send-libs[=yes|no]", onlyTheProgram),
		option.Refuse("--het-group=GROUPS --pack-group", "there are no heterogeneous jobs; use --multi-prog"),
		option.Refuse("-Z --no-allocate", "every step runs inside a job"),
	}
}
