package cli

import (
	"context"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
)

// rerunCommand leaves its arguments to package slurm, since most of them are sbatch's.
func rerunCommand() *cli.Command {
	return &cli.Command{
		Name:      "rerun",
		Usage:     "submit a batch job again, or only its elements that failed",
		ArgsUsage: "JOB [sbatch's options]",
		Description: "The new job has the same script, arguments, options, directory and throttle.\n" +
			"It gets your variables. sbatch's options override the job's own, and its id is printed as by sbatch.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "failed", Usage: "run only what ended in any state but COMPLETED"},
		},
		SkipFlagParsing: true,
		Action: func(_ context.Context, cmd *cli.Command) error {
			if status := slurm.Rerun(cmd.Args().Slice()); status != 0 {
				return cli.Exit("", status)
			}
			return nil
		},
	}
}
