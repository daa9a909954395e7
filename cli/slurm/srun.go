package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/cli/slurm/attend"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

// attendedOptions are those that srun and salloc share.
func attendedOptions(prefix string) option.Table[order] {
	return append(jobOptions(prefix),
		option.New("-I --immediate[=SECONDS] $"+prefix+"_IMMEDIATE", "Fail unless there is room within this time (default 1).", func(o *order, text string) (err error) {
			o.Immediate, err = parseSeconds(cmp.Or(text, "1"))
			return err
		}),
		option.Ignore[order]("--priority=N", "An admin can set it with scontrol update while the job waits."),
		option.Refuse[order]("--x11[=NODES]", "use ssh -X to a node of the job"),
	)
}

func srunOptions() option.Table[order] {
	ignore := option.Ignore[order]
	refuse := option.Refuse[order]
	choose := func(spec, help string, value bool, field func(*job.StepRequest) **bool) option.Option[order] {
		return option.New(spec, help, func(o *order, _ string) error {
			*field(&o.srun.Step) = &value
			return nil
		})
	}
	stream := func(spec, help string, fields func(*order) (*string, **int)) option.Option[order] {
		return option.New(spec, help, func(o *order, text string) (err error) {
			file, rank := fields(o)
			*file, *rank = "", nil
			if n, errRank := strconv.ParseUint(text, 10, 31); errRank == nil {
				*rank = new(int(n))
			} else if !strings.EqualFold(text, "all") && text != "-" {
				*file, err = parseFileName(text)
			}
			return err
		})
	}
	const shared, inScript = "programs must be at the same path on every node", "put it in a script that then runs the program"
	table := slices.Concat(attendedOptions("SLURM"), launchOptions("$SLURM_EXPORT_ENV $SRUN_EXPORT_ENV", "$SLURM_OPEN_MODE"), option.Table[order]{
		option.New("--jobid=JOB $SLURM_JOBID $SLURM_JOB_ID", "Run inside this job.", func(o *order, text string) error {
			ref, err := job.ParseRef(text)
			o.srun.Job = &ref
			return err
		}),
		choose("--exact $SLURM_EXACT", "Take only the CPUs that the tasks need. A -c given to srun implies it.", true, func(s *job.StepRequest) **bool { return &s.Exact }),
		choose("--whole $SLURM_WHOLE", "Take the job's whole share of each node.", false, func(s *job.StepRequest) **bool { return &s.Exact }),
		choose("--overlap $SLURM_OVERLAP", "Share CPUs with other steps.", true, func(s *job.StepRequest) **bool { return &s.Overlap }),
		option.New("-r --relative=N", "Start at the job's Nth node, counting from 0.", func(o *order, text string) error {
			n, err := parseAmount(text)
			o.srun.Step.Relative = &n
			return err
		}),
		stream("-i --input=PATTERN|RANK|none $SLURM_STDINMODE", "Where input comes from, or the one task that gets it (default: all get srun's).", func(o *order) (*string, **int) { return &o.Files.Stdin, &o.srun.InputRank }),
		stream("-o --output=PATTERN|RANK|none $SLURM_STDOUTMODE", "Where output goes; %t in a name gives a file to each task.", func(o *order) (*string, **int) { return &o.Files.Stdout, &o.srun.OutputRank }),
		stream("-e --error=PATTERN|RANK|none $SLURM_STDERRMODE", "Where errors go.", func(o *order) (*string, **int) { return &o.Files.Stderr, &o.srun.ErrorRank }),
		option.Flag("-l --label $SLURM_LABELIO", "Start each line of output with its task's rank.", func(o *order) *bool { return &o.srun.Step.Options.Label }),
		option.Flag("-u --unbuffered $SLURM_UNBUFFEREDIO", "Pass output on without waiting for a line's end.", func(o *order) *bool { return &o.srun.Step.Options.Unbuffered }),
		option.Flag("--pty", "Give rank 0 a terminal.", func(o *order) *bool { return &o.srun.PTY }),
		option.Parsed("-K --kill-on-bad-exit[=0|1] $SLURM_KILL_BAD_EXIT", "End the step when a task fails.", parseYes, func(o *order) *bool { return &o.srun.Step.Options.KillOnBadExit }),
		option.Parsed("-W --wait=SECONDS $SLURM_WAIT", "End the step this long after its first task exits; 0 is never.", parseSeconds, func(o *order) *time.Duration { return &o.srun.Step.Options.WaitAfterExit }),
		option.New("--cpu-bind=KIND --cpu_bind $SLURM_CPU_BIND", "Bind tasks: none, threads, cores, sockets, ldoms, rank, map_cpu:LIST or mask_cpu:LIST.", func(o *order, text string) error {
			o.srun.Step.Options.CPUBind = text
			_, err := job.ParseCPUBind(text)
			return err
		}),
		option.New("--mpi=KIND $SLURM_MPI_TYPE", "none serves no PMI. PMIx and PMI-1 are otherwise both served, whichever of pmix and pmi2 is named.", setMPI),
		option.Flag("--multi-prog", "PROGRAM is a file whose lines each give ranks and their command.", func(o *order) *bool { return &o.multiProg }),
		option.Flag("--external-launcher $SLURM_EXTERNAL_LAUNCHER", "The step is the helper of an mpirun.", func(o *order) *bool { return &o.srun.ExternalLauncher }),
		option.Flag("--quit-on-interrupt", "One Ctrl-C ends the step.", func(o *order) *bool { return &o.srun.QuitOnInterrupt }),
		option.Flag("-X --disable-status $SLURM_DISABLE_STATUS", "Ctrl-C goes straight to the tasks.", func(o *order) *bool { return &o.srun.DisableStatus }),
		option.Parsed("--prolog=PROGRAM $SLURM_PROLOG", "Run this here before the step.", parseHook, func(o *order) *string { return &o.srun.Prolog }),
		option.Parsed("--epilog=PROGRAM $SLURM_EPILOG", "Run this here after the step.", parseHook, func(o *order) *string { return &o.srun.Epilog }),
		ignore("--accel-bind=FLAGS", "A step's tasks all see its GPUs."),
		ignore("-E --preserve-env", "SLURM_NTASKS and SLURM_NNODES always describe the step."),
		ignore("--msg-timeout=SECONDS", "srun waits for a leader as long as it takes."),
		ignore("--slurmd-debug=LEVEL", "A node's faults are always reported."),
		ignore("-T --threads=N", "srun needs no tuning."),
		ignore("--compress[=KIND]", "It belongs to --bcast."),
		ignore("--bcast-exclude=PATHS", "It belongs to --bcast."),
		ignore("--send-libs[=yes|no]", "It belongs to --bcast."),
		refuse("--bcast[=PATH]", shared),
		refuse("--task-prolog=PROGRAM", inScript),
		refuse("--task-epilog=PROGRAM", inScript),
		refuse("--het-group=GROUPS --pack-group", "there are no heterogeneous jobs; use --multi-prog"),
		refuse("-Z --no-allocate", "every step runs inside a job"),
	})
	perTask := &table[slices.IndexFunc(table, func(o option.Option[order]) bool { return o.Short == "c" })]
	perTask.Env = append(perTask.Env, "SRUN_CPUS_PER_TASK")
	return table
}

func parseHook(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return "", nil
	}
	return text, nil
}

func setMPI(o *order, kind string) error {
	o.srun.Step.Options.NoMPI = kind == "none"
	o.listMPI = kind == "list"
	if !slices.Contains([]string{"none", "list", "pmi2", "openmpi"}, kind) && !strings.HasPrefix(kind, "pmix") {
		return fmt.Errorf("%.40q is not supported; leave --mpi out, or write none, pmix or pmi2", kind)
	}
	return nil
}

func srun(c *call) error {
	o, err := readSrun(c)
	switch {
	case err != nil:
		return err
	case o.listMPI:
		_, err = c.out.WriteString("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\n")
		return err
	case o.testOnly:
		return c.estimate(api.Submission{Request: o.Request})
	case o.srun.New != nil:
		err = c.spellShape(&o.srun.New.Request.Shape)
	default:
		err = c.spellStep(&o.srun.Step.Shape, *o.srun.Job)
	}
	if err != nil {
		return err
	}
	return exitStatus(attend.Srun(o.srun))
}

func readSrun(c *call) (*order, error) {
	table := srunOptions()
	given, argv, err := table.ParseLeading(c.args)
	if err != nil {
		return nil, err
	}
	inherited := table.Environment(c.lookupEnv)
	// A first reading finds the job, which decides what the other variables mean.
	first := &order{now: c.now}
	namesJob := slices.DeleteFunc(slices.Clone(inherited), func(s option.Setting[order]) bool { return s.Name() != "--jobid" })
	switch err := first.apply(namesJob, given); {
	case err != nil || first.listMPI:
		return first, err
	case len(argv) == 0 && !first.testOnly:
		return nil, errors.New("No command given to execute; name a program, as in: srun hostname")
	case len(argv) > 0 && argv[0] == ":":
		return nil, errHeterogeneous
	case first.srun.Job != nil:
		inherited, err = dropEchoes(c, inherited, *first.srun.Job, first.Immediate)
		if err != nil {
			return nil, err
		}
	}
	if err := c.checkSlips(given); err != nil {
		return nil, err
	}
	o := &order{now: c.now}
	if err := o.apply(inherited, given); err != nil {
		return nil, err
	}
	if _, err := c.checkClusters(o.clusters); err != nil {
		return nil, err
	}
	return o, o.settleStep(c, argv)
}

// dropEchoes takes out the variables that only describe the job or the enclosing step.
// Taken for requests, they would shrink a step or set it against its own flags.
func dropEchoes(c *call, inherited []option.Setting[order], ref job.Ref, patience time.Duration) ([]option.Setting[order], error) {
	var echoes []string
	if cmp.Or(c.getenv("SLURM_JOB_ID"), c.getenv("SLURM_JOBID")) == ref.String() {
		ctx := c.ctx
		client := c.client
		client.RetryForever = true
		if patience > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, patience, errors.New("Unable to contact slurm controller in the time that --immediate allows"))
			defer cancel()
		}
		list, err := api.Jobs.Do(ctx, client, api.JobFilter{Refs: []job.Ref{ref}, Brief: true})
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(list.Jobs, func(j *job.Job) bool { return j.ID == ref.ID }); at >= 0 {
			echoes = list.Jobs[at].Environment(list.Cluster)
		}
	}
	return slices.DeleteFunc(inherited, func(s option.Setting[order]) bool { return isEcho(c, s, echoes) }), nil
}

// isEcho judges one variable against those that its job sets. With none, the variables tell of some other job.
func isEcho(c *call, s option.Setting[order], echoes []string) bool {
	name := strings.TrimPrefix(s.Source, "$")
	switch {
	case s.Name() == "--jobid":
		return false
	case s.Name() == "--job-name":
		return true
	case name == "SRUN_CPUS_PER_TASK": // Scripts copy the job's -c into it, which Slurm 22.05 needed.
		return slices.Contains(echoes, "SLURM_CPUS_PER_TASK="+s.Text)
	case !job.DescribesJob(name):
		return false
	case echoes == nil || slices.Contains(echoes, name+"="+s.Text):
		return true
	case s.Name() == "--nodes":
		return s.Text == c.getenv("SLURM_STEP_NUM_NODES")
	case s.Name() == "--ntasks":
		return s.Text == c.getenv("SLURM_STEP_NUM_TASKS")
	}
	// What the enclosing step set the others to is not known.
	return c.getenv("SLURM_STEP_ID") != ""
}

func (o *order) settleStep(c *call, argv []string) (err error) {
	name := "srun"
	if len(argv) > 0 {
		name, err = programName(c.name, argv[0], o.WorkDir)
		if err != nil {
			return err
		}
	}
	if err := o.settle(c, name); err != nil {
		return err
	}
	if err := c.checkOutputs(o.Request, nil, o.stepSources(argv)...); err != nil {
		return err
	}
	s := &o.srun
	if o.multiProg && len(argv) > 0 {
		file, err := readMultiProg(argv[0], argv[1:])
		if err != nil {
			return err
		}
		s.MultiProg = file.dealer(c)
		s.Tasks = len(file.byRank)
		if s.Job == nil && o.Shape.MinNodes == 0 && o.Shape.TasksPerNode == 0 {
			o.Shape.Tasks = cmp.Or(o.Shape.Tasks, s.Tasks)
		}
	}
	s.Manner = o.Manner
	s.Tasks = o.Shape.Tasks
	s.Step.Name = o.Name
	s.Step.Invocation = shorten(job.JoinCommand(append([]string{c.name}, c.args[:len(c.args)-len(argv)]...)...))
	s.Step.Options.WorkDir = o.WorkDir
	s.Step.Options.Files = o.Files
	o.Files, o.Command = job.Files{}, shorten(strings.Join(argv, " "))
	if s.Job == nil {
		s.New = &api.Submission{Request: o.Request}
	} else {
		s.Step.Shape = o.Shape
		s.Step.Options.TimeLimit = max(0, o.TimeLimit)
		s.Step.Shape.Exclusive = ""
		if o.Shape.Exclusive != "" {
			s.Step.Exact = cmp.Or(s.Step.Exact, new(true))
			s.Step.Overlap = new(false)
		}
	}
	s.Program, err = o.program(c, argv)
	return err
}

// stepSources are the files that a step reads without naming them in --input.
func (o *order) stepSources(argv []string) []sourceFile {
	sources := append(o.hostSources(), codeSources(o.SubmitDir, argv)...)
	if o.Files.Stdin == "" {
		sources = append(sources, sourceFile{"the input", "/dev/stdin"})
	}
	if o.multiProg && len(argv) > 0 {
		sources = append(sources, sourceFile{"the file of --multi-prog", resolve(o.SubmitDir, argv[0])})
	}
	return sources
}
