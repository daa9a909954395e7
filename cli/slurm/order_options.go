package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/option"
	"skerry/job"
)

// jobOptions are those that sbatch, srun and salloc share. A variable written
// $*_NAME starts with the command's own prefix, and one written $^_NAME is srun's alone.
func jobOptions(prefix string) option.Table[order] {
	table := slices.Concat(standardOptions[order]("-h --help"), sizeOptions(), placeOptions(), queueOptions(), foreignOptions())
	for i := range table {
		o := &table[i]
		o.Env = slices.DeleteFunc(o.Env, func(name string) bool { return name[0] == '^' && prefix != "SLURM" })
		for n, name := range o.Env {
			if name[0] == '*' || name[0] == '^' {
				o.Env[n] = prefix + name[1:]
			}
		}
		o.Env = slices.Compact(o.Env)
	}
	return table
}

func countOption(spec, help string, field func(*job.Shape) *int) option.Option[order] {
	return option.Parsed(spec, help, parseCount, func(o *order) *int { return field(&o.Shape) })
}

func gpuOption(spec, help string, parse func(string) (string, int, error), field func(*order) *int) option.Option[order] {
	return option.New(spec, help, func(o *order, text string) error {
		gpuType, count, err := parse(text)
		*field(o), o.srun.Step.NoGPUs = count, count == 0
		o.Shape.GPUType = cmp.Or(gpuType, o.Shape.GPUType)
		return err
	})
}

func memoryOption(spec, help string, field func(*job.Shape) *job.Bytes) option.Option[order] {
	return option.New(spec, help, func(o *order, text string) error {
		if o.memoryOption != "" && o.memoryOption != spec {
			return errors.New("--mem, --mem-per-cpu and --mem-per-gpu exclude each other; give just one")
		}
		o.memoryOption = spec
		return setMemory(&o.Shape, field(&o.Shape), text)
	})
}

func setMemory(s *job.Shape, field *job.Bytes, text string) error {
	size, err := parseMemory(text)
	s.MemPerNode = 0
	s.MemPerCPU = 0
	s.MemPerGPU = 0
	*field, s.AllMemory = size, size == 0
	return err
}

func sizeOptions() option.Table[order] {
	return option.Table[order]{
		option.New("-N --nodes=MIN[-MAX] $^_NNODES $^_JOB_NUM_NODES", "Number of nodes.", func(o *order, text string) (err error) {
			o.Shape.MinNodes, o.Shape.MaxNodes, err = parseSpan(text)
			return err
		}),
		countOption("-n --ntasks=N $^_NPROCS $^_NTASKS", "Number of tasks.", func(s *job.Shape) *int { return &s.Tasks }),
		countOption("--ntasks-per-node=N --tasks-per-node $^_NTASKS_PER_NODE", "Tasks on each node; with --ntasks, the most.", func(s *job.Shape) *int { return &s.TasksPerNode }),
		countOption("--ntasks-per-core=N $^_NTASKS_PER_CORE", "The most tasks on one core.", func(s *job.Shape) *int { return &s.TasksPerCore }),
		countOption("--ntasks-per-socket=N $^_NTASKS_PER_SOCKET", "The most tasks on one socket.", func(s *job.Shape) *int { return &s.TasksPerSock }),
		countOption("--ntasks-per-gpu=N $^_NTASKS_PER_GPU", "Tasks for each GPU.", func(s *job.Shape) *int { return &s.TasksPerGPU }),
		countOption("-c --cpus-per-task=N $^_CPUS_PER_TASK", "CPUs for each task.", func(s *job.Shape) *int { return &s.CPUsPerTask }),
		countOption("--cpus-per-gpu=N $*_CPUS_PER_GPU", "CPUs for each GPU.", func(s *job.Shape) *int { return &s.CPUsPerGPU }),
		countOption("--mincpus=N", "The fewest CPUs on each node.", func(s *job.Shape) *int { return &s.MinCPUs }),
		countOption("--threads-per-core=N $*_THREADS_PER_CORE", "With 1, book whole cores and run one thread on each.", func(s *job.Shape) *int { return &s.ThreadsPerCore }),
		option.New("--hint=KIND $SLURM_HINT $*_HINT", "nomultithread, compute_bound and memory_bound use one thread of each core; multithread uses all.", setHint),
		option.New("-B --extra-node-info=S[:C[:T]]", "Sockets, cores and threads: as --sockets-per-node and --threads-per-core.", setNodeInfo),
		option.Parsed("--sockets-per-node=N", "Multiplies --gpus-per-socket; does not choose nodes.", parseCount, func(o *order) *int { return &o.sockets }),
		option.Flag("-O --overcommit $*_OVERCOMMIT", "Allow more tasks than CPUs.", func(o *order) *bool { return &o.Shape.Overcommit }),
		option.Flag("--use-min-nodes $*_USE_MIN_NODES", "Take the low end of a range of nodes.", func(o *order) *bool { return &o.useMinNodes }),

		memoryOption("--mem=SIZE $*_MEM_PER_NODE", "Memory on each node, in MiB or with K, M, G or T; 0 is all of it.", func(s *job.Shape) *job.Bytes { return &s.MemPerNode }),
		memoryOption("--mem-per-cpu=SIZE $*_MEM_PER_CPU", "Memory for each CPU.", func(s *job.Shape) *job.Bytes { return &s.MemPerCPU }),
		memoryOption("--mem-per-gpu=SIZE $*_MEM_PER_GPU", "Memory for each GPU.", func(s *job.Shape) *job.Bytes { return &s.MemPerGPU }),

		gpuOption("--gres=gpu[:TYPE][:N] $*_GRES", "GPUs on each node, or none. There are no other generic resources.", parseGres, func(o *order) *int { return &o.Shape.GPUsPerNode }),
		gpuOption("-G --gpus=[TYPE:]N $*_GPUS", "GPUs in all.", parseGPUs, func(o *order) *int { return &o.Shape.GPUs }),
		gpuOption("--gpus-per-node=[TYPE:]N $*_GPUS_PER_NODE", "GPUs on each node.", parseGPUs, func(o *order) *int { return &o.Shape.GPUsPerNode }),
		gpuOption("--gpus-per-task=[TYPE:]N $*_GPUS_PER_TASK", "GPUs for each task.", parseGPUs, func(o *order) *int { return &o.Shape.GPUsPerTask }),
		gpuOption("--gpus-per-socket=[TYPE:]N", "GPUs for each of --sockets-per-node.", parseGPUs, func(o *order) *int { return &o.gpusPerSocket }),
		option.New("--tres-per-task=LIST", "CPUs and GPUs for each task, as in cpu=4,gres/gpu=1.", setTaskResources),
		option.New("--gpu-bind=KIND $*_GPU_BIND", "Which of a step's GPUs each task is told of: none (all of them), single:TASKS, per_task:GPUS, map_gpu:LIST or mask_gpu:LIST. closest has no effect.", setGPUBind),
		option.New("--tres-bind=gres/gpu:KIND", "As --gpu-bind.", func(o *order, text string) error {
			return setGPUBind(o, strings.TrimPrefix(text, "gres/gpu:"))
		}),
	}
}

func setGPUBind(o *order, text string) error {
	o.gpuBind = text
	_, err := job.ParseGPUBind(text)
	return err
}

func setHint(o *order, text string) error {
	for _, hint := range splitList(strings.ToLower(text)) {
		switch hint {
		case "nomultithread", "compute_bound", "memory_bound":
			o.Shape.ThreadsPerCore = 1
		case "multithread":
			o.Shape.ThreadsPerCore = 0
		default:
			return fmt.Errorf("%.40q is not a hint; write multithread, nomultithread, compute_bound or memory_bound", hint)
		}
	}
	return nil
}

func setNodeInfo(o *order, text string) (err error) {
	fields := []*int{&o.sockets, new(int), &o.Shape.ThreadsPerCore}
	for i, part := range strings.SplitN(text, ":", len(fields)) {
		if part != "*" && err == nil {
			*fields[i], _, err = parseSpan(part)
		}
	}
	return err
}

func setTaskResources(o *order, text string) (err error) {
	for _, item := range splitList(text) {
		if count, isCPU := strings.CutPrefix(strings.Replace(item, ":", "=", 1), "cpu="); isCPU {
			o.Shape.CPUsPerTask, err = parseCount(count)
		} else {
			o.Shape.GPUType, o.Shape.GPUsPerTask, err = parseGres(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func placeOptions() option.Table[order] {
	return option.Table[order]{
		option.Parsed("-p --partition=NAMES $*_PARTITION", "Partitions, any one of which will do.", asList, func(o *order) *[]string { return &o.Partitions }),
		option.Text("--reservation=NAME $*_RESERVATION", "Run inside this reservation.", func(o *order) *string { return &o.Reservation }),
		option.New("-w --nodelist=HOSTS", "Nodes that must be among those used; a file if it holds a slash.", (*order).setHosts),
		option.New("-F --nodefile=FILE", "As --nodelist, from a file.", (*order).readHosts),
		option.Parsed("-x --exclude=HOSTS", "Nodes to stay off; a file if it holds a slash.",
			parseExcluded, func(o *order) *[]string { return &o.Shape.Exclude }),
		option.Text("-C --constraint=FEATURES $*_CONSTRAINT", "Features that the nodes must have, joined by & and |.", func(o *order) *string { return &o.Shape.Constraint }),
		option.Parsed("--exclusive[=user|numa] $*_EXCLUSIVE", "Take whole nodes. With user, share them only with your own jobs; with numa, take whole NUMA domains. For a step: --exact and no overlap.",
			parseExclusive, func(o *order) *job.Exclusive { return &o.Shape.Exclusive }),
		option.Parsed("-m --distribution=KIND $*_DISTRIBUTION", "How ranks go to nodes: block, cyclic, plane=SIZE or arbitrary. Parts after a colon have no effect.",
			parseLayout, func(o *order) *job.Layout { return &o.Shape.Layout }),
		option.Flag("--spread-job $*_SPREAD_JOB", "Use as many nodes as possible.", func(o *order) *bool { return &o.Shape.Spread }),
		option.Flag("--span-islands $*_SPAN_ISLANDS", "Allow nodes of several islands. This option is skerry's own.", func(o *order) *bool { return &o.Shape.SpanIslands }),
		option.New("--switches=N[@TIME] $*_REQ_SWITCH", "Use at most N leaf switches, waiting up to TIME for that.", setSwitches),
		option.Parsed("-M --clusters=NAMES --cluster $SLURM_CLUSTERS $*_CLUSTERS", "Must be this cluster's name, or all.", asList, func(o *order) *[]string { return &o.clusters }),
	}
}

func parseExclusive(text string) (job.Exclusive, error) {
	switch kind := job.Exclusive(strings.ToLower(text)); kind {
	case "", "1", "yes", "exclusive", job.ExclusiveNode:
		return job.ExclusiveNode, nil
	case "0", "no", "oversubscribe":
		return "", nil
	case job.ExclusiveUser, job.ExclusiveNUMA:
		return kind, nil
	}
	return "", fmt.Errorf("%.40q is not supported; write --exclusive, --exclusive=user or --exclusive=numa", text)
}

func setSwitches(o *order, text string) (err error) {
	count, wait, timed := strings.Cut(text, "@")
	o.Shape.Switches, err = parseAmount(count)
	if err == nil && timed {
		o.Shape.SwitchWait, err = job.ParseDuration(wait)
		o.Shape.SwitchWait = max(0, o.Shape.SwitchWait)
	}
	return err
}

func queueOptions() option.Table[order] {
	moment := func(spec, help string, field func(*order) *time.Time) option.Option[order] {
		return option.New(spec, help, func(o *order, text string) (err error) {
			*field(o), err = ParseTime(text, o.now, false)
			return err
		})
	}
	return option.Table[order]{
		option.Text("-J --job-name=NAME $*_JOB_NAME", "The name shown in listings.", func(o *order) *string { return &o.Name }),
		option.Text("-D --chdir=DIR --workdir $^_WORKING_DIR $^_REMOTE_CWD", "The directory to run in.", func(o *order) *string { return &o.WorkDir }),
		option.Parsed("-t --time=TIME $*_TIMELIMIT", "Time limit: minutes, MM:SS, HH:MM:SS, D-HH or D-HH:MM:SS, rounded up to a minute.", parseLimit, func(o *order) *time.Duration { return &o.TimeLimit }),
		option.Parsed("--time-min=TIME", "The limit may be cut to this if the job then starts sooner.", parseBound(parseLimit), func(o *order) *time.Duration { return &o.TimeMin }),
		option.Parsed("--cpu-time=TIME $*_CPU_TIME", "Limit on the whole job's CPU time, not rounded. This option is skerry's own.", parseBound(job.ParseDuration), func(o *order) *time.Duration { return &o.CPUTime }),
		moment("-b --begin=WHEN", "Start no sooner than this, such as 16:00, now+1hour or 2026-01-31T09:00.", func(o *order) *time.Time { return &o.Begin }),
		moment("--deadline=WHEN", "Give up if the job cannot end by then.", func(o *order) *time.Time { return &o.Deadline }),
		option.Parsed("--signal=[B:]SIGNAL[@SECONDS] $*_SIGNAL", "Signal the steps, or with B: the script, this long before the time limit (default 60).", parseWarning, func(o *order) **job.Warning { return &o.Warning }),
		option.Parsed("-d --dependency=LIST $^_DEPENDENCY", "Wait for other jobs: after, afterany, afterok, afternotok or aftercorr with ids, or singleton; joined by , (all) or ? (any).",
			job.ParseDependency, func(o *order) *job.Dependency { return &o.Dependency }),
		option.Flag("-H --hold", "Wait until scontrol release.", func(o *order) *bool { return &o.Hold }),
		option.New("--nice[=N]", "Lower the job's priority by N (default 100).", func(o *order, text string) (err error) {
			o.Nice, err = parseInteger(cmp.Or(text, "100"))
			return err
		}),
		option.Text("-A --account=NAME $*_ACCOUNT", "A label for accounting; any name is accepted.", func(o *order) *string { return &o.Account }),
		option.Text("-q --qos=NAME $*_QOS", "A label that is recorded; any name is accepted.", func(o *order) *string { return &o.QOS }),
		option.Text("--wckey=NAME $*_WCKEY", "A label that is recorded.", func(o *order) *string { return &o.WCKey }),
		option.Text("--comment=TEXT", "A remark that is recorded.", func(o *order) *string { return &o.Comment }),
		option.New("--mail-type=EVENTS", "Send mail on "+mailEvents+". STAGE_OUT has no effect.", func(o *order, text string) error {
			types, err := parseMailTypes(text)
			if strings.EqualFold(text, "NONE") {
				o.MailTypes = nil
			}
			o.MailTypes = distinct(append(o.MailTypes, types...))
			return err
		}),
		option.Text("--mail-user=ADDRESS", "Who gets the mail; by default, you.", func(o *order) *string { return &o.MailUser }),
		option.Flag("-Q --quiet", "Print only errors and warnings.", func(o *order) *bool { return &o.Quiet }),
		option.New("-v --verbose", "Say more about what happens.", func(o *order, _ string) error {
			o.Verbose++
			return nil
		}),
	}
}

// foreignOptions are those for things that skerry does not have.
func foreignOptions() option.Table[order] {
	ignore := option.Ignore[order]
	refuse := option.Refuse[order]
	const (
		asYourself  = "a job runs as the user and group that submit it; use sudo -u or sg"
		noBuffers   = "there are no burst buffers"
		noContainer = "start the container from the job itself, with apptainer or podman"
		noSpecial   = "A node keeps CPUs for itself through its cpus setting."
		noPower     = "Clock rates and power are left to the node."
	)
	return option.Table[order]{
		ignore("--acctg-freq=LIST", "Peaks and totals come from the kernel, not from samples."),
		ignore("--cluster-constraint=LIST", "There is one cluster."),
		ignore("--contiguous", "A job always gets the fewest leaf switches that it can."),
		ignore("--cores-per-socket=N", "Choose nodes with --constraint or --mincpus."),
		ignore("-S --core-spec=N", noSpecial),
		ignore("--thread-spec=N", noSpecial),
		ignore("--cpu-freq=RATE", noPower),
		ignore("--gpu-freq=RATE", noPower),
		ignore("--power=FLAGS", noPower),
		ignore("--delay-boot=MINUTES", "Nodes are never rebooted for a job."),
		ignore("--extra=TEXT", "Use --comment to record text."),
		ignore("--gres-flags=FLAGS", "A job's cores are always picked near its GPUs."),
		ignore("--mcs-label=LABEL", "There are no security categories."),
		ignore("--mem-bind=KIND --mem_bind", "The kernel places memory near the job's cores."),
		ignore("--network=KIND", "Networks are not managed."),
		ignore("-k --no-kill[=off]", "A job ends when one of its nodes is lost."),
		ignore("--oom-kill-step[=0|1]", "A step with a kill for memory always ends as OUT_OF_MEMORY."),
		ignore("-s --oversubscribe --share", "Jobs share nodes by default, and never CPUs."),
		ignore("--prefer=FEATURES", "Only --constraint chooses nodes."),
		ignore("--profile=KINDS", "skerry show has a job's use over time."),
		ignore("--resv-ports[=N]", "No MPI needs reserved ports."),
		ignore("--stepmgr", "Steps are managed by the leader."),
		ignore("--tmp=SIZE", "Every job gets $SLURM_TMPDIR, whose space is not booked."),
		refuse("--bb=SPEC", noBuffers),
		refuse("--bbf=FILE", noBuffers),
		refuse("--container=BUNDLE", noContainer),
		refuse("--container-id=ID", noContainer),
		refuse("--container-image=IMAGE --container-mounts --container-name --container-workdir", "there is no Pyxis; "+noContainer),
		refuse("--uid=USER", asYourself),
		refuse("--gid=GROUP", asYourself),
		refuse("-L --licenses=LIST", "licenses are not counted; cap an array with %N, or use --dependency=singleton"),
		refuse("--reboot", "nodes are never rebooted for a job"),
		refuse("--segment=N", "there is no block topology; use --switches"),
	}
}

// launchOptions are those that sbatch and srun share.
func launchOptions(exportVariables, openModeVariable string) option.Table[order] {
	return option.Table[order]{
		option.Text("--export=ALL|NONE|[ALL,]NAME[=VALUE],... "+exportVariables, "Which variables to pass on (default ALL). Without ALL, a batch job also gets those of your login shell, unless you say NIL.", func(o *order) *string { return &o.export }),
		option.Parsed("--propagate[=LIMITS]", "Which ulimits to pass on: ALL (the default), NONE or names such as STACK.", parsePropagate, func(o *order) *[]int { return &o.ulimits }),
		option.New("--open-mode=append|truncate "+openModeVariable, "What to do with an output file that exists. "+
			"By default it is emptied, but a rerun appends, and so do the elements of an array that share it.",
			setOpenMode),
		option.Flag("--test-only", "Say when and where the job would start, and submit nothing.", func(o *order) *bool { return &o.testOnly }),
	}
}

func setOpenMode(o *order, text string) error {
	text = strings.ToLower(text)
	o.Files.Append = strings.HasPrefix("append", text)
	o.Files.Truncate = strings.HasPrefix("truncate", text)
	if o.Files.Append == o.Files.Truncate {
		return fmt.Errorf("%.40q is neither append nor truncate", text)
	}
	return nil
}
