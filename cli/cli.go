// Package cli is skerry's commands. It reaches a cluster only through package api.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"skerry/cli/check"
	"skerry/cli/importer"
	"skerry/cli/install"
	"skerry/cli/sandbox"
	"skerry/cli/simulate"
	"skerry/cli/slurm"
	"skerry/job"
)

// Run runs the command that the program's name or its first argument picks, and returns the exit status.
func Run(name string, args []string) int {
	if slices.Contains(slurm.Names(), name) {
		return slurm.Run(name, args)
	}
	if len(args) > 0 && slices.Contains(slurm.Names(), args[0]) {
		return slurm.Run(args[0], args[1:])
	}
	if len(args) == 2 && args[0] == "help" && slices.Contains(slurm.Names(), args[1]) {
		return slurm.Run(args[1], []string{"--help"})
	}
	err := runOwn(args)
	if err == nil {
		return 0
	}
	if message := err.Error(); message != "" {
		fmt.Fprintln(os.Stderr, "skerry: error:", job.Printable(message))
	}
	if coded, ok := errors.AsType[cli.ExitCoder](err); ok {
		return coded.ExitCode()
	}
	return 1
}

func runOwn(args []string) error {
	var unknown error
	command := root()
	command.OnUsageError = usageError
	command.CommandNotFound = func(_ context.Context, _ *cli.Command, name string) { unknown = unknownCommand(command, name) }
	for _, sub := range command.Commands {
		sub.OnUsageError = usageError
		if sub.ArgsUsage == "" {
			sub.Before = refuseOperands
		}
		// The library takes the operand in `skerry why 42 --help` for a topic.
		sub.CommandNotFound = func(ctx context.Context, _ *cli.Command, _ string) {
			unknown = cli.ShowCommandHelp(ctx, command, sub.Name)
		}
	}
	err := command.Run(context.Background(), append([]string{"skerry"}, args...))
	return cmp.Or(err, unknown)
}

func refuseOperands(ctx context.Context, c *cli.Command) (context.Context, error) {
	if c.Args().Present() {
		return ctx, usageError(ctx, c, fmt.Errorf("%s takes only options, not %.40q", c.Name, c.Args().First()), true)
	}
	return ctx, nil
}

func usageError(_ context.Context, c *cli.Command, err error, _ bool) error {
	return fmt.Errorf("%w; `%s --help` lists the options", err, c.FullName())
}

func root() *cli.Command {
	return &cli.Command{
		Name:           "skerry",
		Usage:          "a workload manager for small clusters, with Slurm's commands",
		Description:    "Slurm's commands work by their own names once linked, and always as in `skerry sbatch`:\n" + strings.Join(slurm.Names(), " "),
		StopOnNthArg:   new(1), // So that the options of a misspelt command are not the complaint.
		Version:        version(),
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // Run reports errors, once.
		Commands: []*cli.Command{
			statusCommand(), whyCommand(), showCommand(), logsCommand(), usageCommand(), sandbox.Command(),
			initCommand(), install.Command(), install.UninstallCommand(), importer.Command(), check.Command(),
			reloadCommand(), backupCommand(), recoverCommand(), serveCommand(), linkCommand(), adoptCommand(),
			simulate.Command(), versionCommand(), install.ManualCommand(),
		},
	}
}
