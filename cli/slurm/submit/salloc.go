package submit

import (
	"cmp"
	"os"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/interactive"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/cli/slurm/submit/directive"
	"skerry/cli/slurm/userfile"
	"skerry/job"
)

// Salloc returns the command that gets an allocation, and runs a command on this machine for as long as it lasts.
func Salloc() command.Command {
	return command.Command{
		Name:     "salloc",
		Summary:  "run a command or a shell that holds an allocation",
		Operands: "[COMMAND [ARGUMENT...]]",
		Details:  pluginDetails,
		Options:  func() option.Table { return new(submitOptions).sallocTable() },
		Run:      func(inv *command.Invocation) error { return explainUnknownOption(runSalloc(inv)) },
	}
}

func runSalloc(inv *command.Invocation) error {
	o, err := readSalloc(inv)
	if err != nil {
		return err
	}
	if o.gpuBind != "" { // The command inherits this process's environment, and its sruns find the binding there.
		if err := os.Setenv(job.GPUBindVariable, o.gpuBind); err != nil {
			return err
		}
	}
	if err := query.RespellShape(inv, o.salloc.NewJob.Request.EditShape()); err != nil {
		return err
	}
	return command.ExitStatus(interactive.Salloc(o.salloc))
}

// readSalloc reads salloc's command line and variables, and fills in all of o.salloc.
func readSalloc(inv *command.Invocation) (*submitOptions, error) {
	o := &submitOptions{now: inv.Now}
	table := o.sallocTable()
	given, operands, err := table.ParseLeading(inv.Args)
	if err != nil {
		return nil, err
	}
	if err := checkLikelyMistakes(inv, given); err != nil {
		return nil, err
	}
	inherited := table.Environment(inv.LookupEnv)
	if err := o.apply(inherited, given); err != nil {
		return nil, err
	}
	o.printOptionsInForce(inv, inherited, given)
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return nil, err
	}
	return o, o.finishSalloc(inv, operands)
}

// finishSalloc completes o.salloc once every setting has been applied.
func (o *submitOptions) finishSalloc(inv *command.Invocation, operands []string) error {
	argv, jobName, err := o.sallocCommand(inv, operands)
	if err != nil {
		return err
	}
	o.salloc.Argv = argv
	o.salloc.Dir, err = userfile.ExpandHome(o.request.WorkDir)
	if err != nil {
		return err
	}
	o.request.Command = shorten(strings.Join(argv, " "))
	if err := o.finishRequest(inv, jobName); err != nil {
		return err
	}
	o.salloc.CommonOptions = o.common
	o.salloc.NewJob.Request = o.request
	return nil
}

// sallocCommand picks the command to run, and the name that the job gets unless an option gives it one.
func (o *submitOptions) sallocCommand(inv *command.Invocation, operands []string) ([]string, string, error) {
	switch {
	case o.salloc.NewJob.Detached:
		return nil, "no-shell", nil
	case len(operands) == 0:
		shell := cmp.Or(inv.Getenv("SHELL"), "/bin/sh")
		return []string{shell}, "interactive", nil
	case operands[0] == ":":
		return nil, "", directive.ErrHeterogeneous
	}
	jobName, err := nameFromProgram(inv.Name, operands[0], o.request.WorkDir)
	return operands, jobName, err
}
