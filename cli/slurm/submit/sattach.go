package submit

import (
	"errors"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/interactive"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
)

// Sattach returns the command that joins the streams of a running step.
func Sattach() command.Command {
	return command.Command{
		Name:     "sattach",
		Summary:  "join the input and output of a running step",
		Operands: "JOB.STEP",
		Options:  func() option.Table { return sattachTable(new(interactive.SattachOptions)) },
		Run:      runSattach,
	}
}

func sattachTable(o *interactive.SattachOptions) option.Table {
	rank := parse.Pointer(parse.WholeNumber)
	return append(command.HelpOptions("-h --help"),
		option.Parsed("--input-filter=RANK", &o.InputRank, rank,
			"Send input only to this task."),
		option.Parsed("--output-filter=RANK", &o.OutputRank, rank,
			"Print only this task's output."),
		option.Parsed("--error-filter=RANK", &o.ErrorRank, rank,
			"Print only this task's errors."),
		option.Flag("-l --label", &o.Label,
			"Start each line of output with its task's rank."),
		option.Flag("--layout", &o.Layout,
			"Print where the step's tasks run, and join nothing."),
		option.Flag("--pty", &o.PTY,
			`Pass every key to the terminal of an srun --pty. Ctrl-\ detaches.`),
		option.Flag("-Q --quiet", &o.Quiet,
			"Print only errors."),
		option.Ignore("-v --verbose", "There is nothing more to print."),
	)
}

func runSattach(inv *command.Invocation) error {
	var options interactive.SattachOptions
	operands, err := inv.ReadOptions(sattachTable(&options))
	if err != nil {
		return err
	}
	if len(operands) == 1 {
		options.Step, err = job.ParseRef(operands[0])
	}
	if err != nil {
		return err
	}
	if options.Step.Step == nil {
		return errors.New("name one step, as in: sattach 42.0; squeue --steps lists them")
	}
	return command.ExitStatus(interactive.Sattach(options))
}
