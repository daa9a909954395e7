package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"skerry/cli/slurm/broadcast"
	"skerry/cli/slurm/command"
	"skerry/cli/slurm/interactive"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/cli/slurm/submit/directive"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/node/api"
)

// Srun returns the command that runs a step, in a job that exists or in a new one.
func Srun() command.Command {
	return command.Command{
		Name:     "srun",
		Summary:  "run tasks in parallel, in a job or in a new one",
		Operands: "PROGRAM [ARGUMENT...]",
		Details:  pluginDetails,
		Options:  func() option.Table { return new(submitOptions).srunTable() },
		Run:      func(inv *command.Invocation) error { return explainUnknownOption(runSrun(inv)) },
	}
}

func runSrun(inv *command.Invocation) error {
	o, err := readSrun(inv)
	if err != nil {
		return err
	}
	switch {
	case o.listMPI:
		return inv.Print("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\n")
	case o.testOnly:
		return printEstimate(inv, api.Submission{Request: o.request})
	case o.srun.NewJob != nil:
		err = query.RespellShape(inv, o.srun.NewJob.Request.EditShape())
	default:
		err = query.RespellStepShape(inv, &o.srun.Step.Shape, *o.srun.Job)
	}
	if err != nil {
		return err
	}
	return command.ExitStatus(interactive.Srun(o.srun))
}

// readSrun reads srun's command line and variables. Unless they only ask for --mpi=list, it fills in all of o.srun.
func readSrun(inv *command.Invocation) (*submitOptions, error) {
	o := &submitOptions{now: inv.Now}
	table := o.srunTable()
	given, argv, err := table.ParseLeading(inv.Args)
	if err != nil {
		return nil, err
	}
	inherited := table.Environment(inv.LookupEnv)

	// A first reading finds the job, which decides what the other variables mean.
	inheritedJobID := slices.DeleteFunc(slices.Clone(inherited), func(s option.Setting) bool {
		return s.Name() != "--jobid"
	})
	if err := o.apply(inheritedJobID, given); err != nil {
		return nil, err
	}
	switch {
	case o.listMPI:
		return o, nil
	case len(argv) == 0 && !o.testOnly:
		return nil, errors.New("No command given to execute; name a program, as in: srun hostname")
	case slices.Contains(argv, ":"): // To Slurm's srun, that starts the next part even among a program's arguments.
		return nil, directive.ErrHeterogeneous
	}
	if o.srun.Job != nil {
		inherited, err = dropOutputVariables(inv, inherited, *o.srun.Job, o.common.Immediate)
		if err != nil {
			return nil, err
		}
	}

	o.reset()
	if err := checkLikelyMistakes(inv, given); err != nil {
		return nil, err
	}
	if err := o.apply(inherited, given); err != nil {
		return nil, err
	}
	o.printOptionsInForce(inv, inherited, given)
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return nil, err
	}
	return o, o.finishSrun(inv, argv)
}

// finishSrun completes o.srun once every setting has been applied. The argv is empty only with --test-only.
func (o *submitOptions) finishSrun(inv *command.Invocation, argv []string) (err error) {
	name := "srun"
	if len(argv) > 0 {
		name, err = nameFromProgram(inv.Name, argv[0], o.request.WorkDir)
		if err != nil {
			return err
		}
	}
	givenName := o.request.Name
	if err := o.finishRequest(inv, name); err != nil {
		return err
	}
	if err := o.checkOutputs(inv, o.stepSources(argv)...); err != nil {
		return err
	}
	if o.multiProg && len(argv) > 0 {
		if err := o.useMultiProg(inv, argv); err != nil {
			return err
		}
	}
	if o.bcast != nil && len(argv) > 0 {
		if err := o.useBcast(inv, argv[0]); err != nil {
			return fmt.Errorf("--bcast: %w", err)
		}
	}
	o.describeStep(inv, argv)
	o.srun.Program, err = o.program(inv, argv, nil)
	o.srun.Program.StepEnv = o.stepVariables(givenName)
	o.srun.Program.TaskProlog = o.taskProlog
	o.srun.Program.TaskEpilog = o.taskEpilog
	return err
}

// stepVariables repeats the options of a step in a job that exists. The name is empty unless --job-name gave it.
func (o *submitOptions) stepVariables(name string) job.Environ {
	if o.srun.Job == nil {
		return "" // The new job's own variables say it all.
	}
	variables := o.srun.Step.Shape.Variables()
	if name != "" {
		variables = append(variables, "SLURM_JOB_NAME="+name)
	}
	return job.JoinEnviron(variables)
}

// useBcast finds the program on this machine, and says how it is to reach the nodes once there is a job.
func (o *submitOptions) useBcast(inv *command.Invocation, program string) error {
	if o.multiProg {
		return errors.New("it sends one program, so it cannot go with --multi-prog; copy each with sbcast")
	}
	workDir := o.request.WorkDir
	source, found := findLocalProgram(inv, workDir, program)
	if !found {
		return fmt.Errorf("the program %.200q is not on this machine, or cannot be run; check its name", program)
	}
	namesFile := *o.bcast != "" && !strings.HasSuffix(*o.bcast, "/")
	place := userfile.Resolve(workDir, *o.bcast)
	o.srun.Broadcast = func(ctx context.Context, j *job.Job) (string, error) {
		file := broadcast.File{Source: source, Destination: place, Replace: true}
		if !namesFile {
			file.Destination = filepath.Join(place, fmt.Sprintf("slurm_bcast_%d_%s", j.ID, rand.Text()[:8]))
		}
		return file.Destination, broadcast.Copy(ctx, inv, j, file)
	}
	return nil
}

// findLocalProgram looks for a program where its tasks would, but on this machine.
func findLocalProgram(inv *command.Invocation, workDir, program string) (path string, found bool) {
	for _, path := range job.ProgramPaths(program, inv.LookupEnv) {
		if path, err := exec.LookPath(userfile.Resolve(workDir, path)); err == nil {
			return path, true
		}
	}
	return "", false
}

// useMultiProg reads the file that argv starts with. For a new job, that gives the number of tasks if no option does.
func (o *submitOptions) useMultiProg(inv *command.Invocation, argv []string) error {
	file, err := readMultiProg(argv[0], argv[1:])
	if err != nil {
		return err
	}
	o.srun.MultiProg = func(tasks int) ([][]string, error) {
		commands, unusedLines, err := file.commandsFor(tasks)
		if len(unusedLines) > 0 {
			inv.Warnf("%s, line %.60s: not run, since the step has only %s; raise --ntasks",
				file.path, job.Spans(unusedLines), job.Counted(tasks, "task"))
		}
		return commands, err
	}
	shape := o.shape()
	if o.srun.Job == nil && shape.MinNodes == 0 && shape.TasksPerNode == 0 {
		shape.Tasks = cmp.Or(shape.Tasks, len(file.lineOfRank))
	}
	return nil
}

// describeStep divides the request between the step and, if srun runs in no job yet, the job to submit for it.
func (o *submitOptions) describeStep(inv *command.Invocation, argv []string) {
	request := &o.request
	step := &o.srun.Step
	o.srun.CommonOptions = o.common
	o.srun.Tasks = request.Shape().Tasks

	optionArgs := inv.Args[:len(inv.Args)-len(argv)]
	step.Name = request.Name
	step.Invocation = commandLine(inv.Name, optionArgs)
	step.Options.WorkDir = request.WorkDir
	step.Options.Files = request.Files
	request.Files = job.Files{} // A request's files are those of a batch script.
	request.Command = shorten(strings.Join(argv, " "))

	if o.srun.Job == nil {
		// The new job gets the shape and the time limit, and the step takes all of that job.
		o.srun.NewJob = &api.Submission{Request: *request}
		return
	}
	step.Shape = *request.Shape()
	step.Options.Container = request.Container
	step.Options.TimeLimit = max(0, request.TimeLimit)
	if step.Shape.Exclusive != "" { // For a step, --exclusive means CPUs of its own, and not whole nodes.
		step.Shape.Exclusive = ""
		step.Exact = cmp.Or(step.Exact, new(true))
		step.Overlap = new(false)
	}
}

// stepSources lists the files that a step reads without naming them in --input.
func (o *submitOptions) stepSources(argv []string) []userfile.Source {
	var sources []userfile.Source
	add := func(role, path string) {
		sources = append(sources, userfile.Source{Role: role, Path: userfile.Resolve(o.request.SubmitDir, path)})
	}
	for _, arg := range argv {
		// Any other argument may be there to tell the program where its output goes.
		if isSourceCode(arg) {
			add("code that the command runs", arg)
		}
	}
	if o.request.Files.Stdin == "" {
		add("the input", "/dev/stdin")
	}
	if o.multiProg && len(argv) > 0 {
		add("the file of --multi-prog", argv[0])
	}
	return sources
}

// isSourceCode reports whether an argument names a file for an interpreter, as in "python train.py".
func isSourceCode(arg string) bool {
	suffixes := []string{".py", ".sh", ".bash", ".r", ".jl", ".pl", ".rb", ".m", ".js", ".lua", ".ipynb", ".jar"}
	return slices.Contains(suffixes, strings.ToLower(filepath.Ext(arg)))
}
