package submit

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/injob"
	"skerry/cli/slurm/injob/shell"
	"skerry/cli/slurm/interactive"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/cli/slurm/submit/directive"
	"skerry/job"
	"skerry/node/api"
)

// defaultShellTime is a working day. A shell that is forgotten must not keep a GPU for ever.
const defaultShellTime = 8 * time.Hour

// Shell returns `skerry shell`, which is not Slurm's but takes srun's options.
func Shell() command.Command {
	return command.Command{
		Name:     job.ShellCommand,
		Summary:  "start a shell as a job, which outlives its terminal",
		Operands: "[COMMAND [ARGUMENT...]]",
		Details: func() string {
			return "Ctrl-\\ detaches, as does closing the terminal, and `skerry attach` returns.\n" +
				"Without --time the job gets 8 hours, or what its partition gives if that is less.\n"
		},
		Options: func() option.Table { return new(submitOptions).shellTable(new(bool)) },
		Run:     func(inv *command.Invocation) error { return (&submitOptions{now: inv.Now}).runShell(inv) },
	}
}

// shellTable is srun's, less the options that only a step has.
func (o *submitOptions) shellTable(detach *bool) option.Table {
	ofStep := slices.Concat(o.stepPlacementOptions(), o.stepStreamOptions(), o.stepControlOptions())
	table := o.srunTable()
	for i, original := range table {
		name := original.Name()
		switch {
		case name == "--pty" || name == "--unbuffered":
			table[i] = option.Ignore(specOf(original), "A shell always has a terminal.")
		case slices.ContainsFunc(ofStep, func(other option.Option) bool { return other.Name() == name }):
			table[i] = option.Refuse(specOf(original), "it is for a step; give it to an srun inside the shell")
		}
	}
	return append(table, option.Flag("--detach", detach,
		"Print the job's id and return, without attaching. The shell starts as soon as the job does."))
}

// specOf spells an option's names and value, without its variables.
func specOf(o option.Option) string { return strings.ReplaceAll(o.Synopsis(), ",", "") }

func (o *submitOptions) runShell(inv *command.Invocation) error {
	var options interactive.ShellOptions
	argv, err := o.readShellOptions(inv, &options.Detach)
	if err != nil {
		return err
	}
	options.CommonOptions = o.common
	options.NewJob, err = o.shellJob(inv, argv, options.Detach)
	if err != nil {
		return err
	}
	if o.testOnly {
		return printEstimate(inv, options.NewJob)
	}
	if err := query.RespellShape(inv, options.NewJob.Request.EditShape()); err != nil {
		return err
	}
	return command.ExitStatus(interactive.Shell(options))
}

// readShellOptions returns the command to run. A shell is always a new job, even if it is started inside another.
func (o *submitOptions) readShellOptions(inv *command.Invocation, detach *bool) ([]string, error) {
	table := o.shellTable(detach)
	given, argv, err := table.ParseLeading(inv.Args)
	if err != nil {
		return nil, err
	}
	if len(argv) > 0 && argv[0] == ":" {
		return nil, directive.ErrHeterogeneous
	}
	inherited := slices.DeleteFunc(table.Environment(inv.LookupEnv), func(setting option.Setting) bool {
		return isOutputVariable(inv, setting, nil)
	})
	if err := checkLikelyMistakes(inv, given); err != nil {
		return nil, err
	}
	if err := o.apply(inherited, given); err != nil {
		return nil, err
	}
	_, err = query.CheckClusters(inv, o.clusters)
	return argv, err
}

// shellJob makes the batch job whose script keeps the terminal.
func (o *submitOptions) shellJob(inv *command.Invocation, argv []string, detach bool) (api.Submission, error) {
	request := &o.request
	request.Batch = true
	request.Requeue = job.RequeueNever
	name := "shell"
	if len(argv) > 0 {
		var err error
		name, err = nameFromProgram(inv.Name, argv[0], request.WorkDir)
		if err != nil {
			return api.Submission{}, err
		}
	}
	if err := o.finishRequest(inv, name); err != nil {
		return api.Submission{}, err
	}
	request.Files = job.Files{Stdout: os.DevNull}
	request.Command = shorten(strings.Join(append([]string{job.ShellCommand}, argv...), " "))
	request.SubmitLine = commandLine("skerry", append([]string{"shell"}, inv.Args...))
	if request.TimeLimit == 0 {
		cluster, err := query.Cluster(inv)
		if err != nil {
			return api.Submission{}, err
		}
		request.TimeLimit = shellTimeLimit(request, &cluster)
	}
	program, err := o.program(inv, shell.Arguments(detach, argv), readLoginEnvironment)
	if err != nil {
		return api.Submission{}, err
	}
	program.Script = injob.ShellScript
	if terminal := inv.Getenv("TERM"); terminal != "" { // A terminal needs it, whatever --export says.
		program.Env = program.Env.With("TERM", terminal)
	}
	return api.Submission{Request: *request, Program: &program}, nil
}

// shellTimeLimit is the limit of a shell that was given none. It is zero if the job's deadline or reservation ends
// sooner, since a job without a limit of its own takes what is left of those.
func shellTimeLimit(request *job.Request, cluster *api.ClusterView) time.Duration {
	limit := defaultShellTime
	for _, p := range cluster.Settings.Policy.Partitions {
		if slices.Contains(request.Partitions, p.Name) || len(request.Partitions) == 0 && p.Default {
			limit = min(limit, cmp.Or(p.DefaultTime, limit), cmp.Or(p.MaxTime, limit))
		}
	}
	limit = max(limit, request.TimeMin)
	start := cluster.Now
	if request.Begin.After(start) {
		start = request.Begin
	}
	ends := []time.Time{request.Deadline}
	for _, r := range cluster.Reservations {
		if r.Name == request.Reservation {
			ends = append(ends, r.End)
			if r.Start.After(start) {
				start = r.Start
			}
		}
	}
	if slices.ContainsFunc(ends, func(end time.Time) bool { return !end.IsZero() && end.Sub(start) <= limit }) {
		return 0
	}
	return limit
}
