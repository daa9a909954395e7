// Package cli is skerry's commands. It reaches a cluster only through package api.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"skerry/cli/check"
	"skerry/cli/importer"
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
	err := root().Run(context.Background(), append([]string{"skerry"}, args...))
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

func root() *cli.Command {
	return &cli.Command{
		Name:           "skerry",
		Usage:          "a workload manager for small clusters, with Slurm's commands",
		Version:        version(),
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // Run reports errors, once.
		Commands: []*cli.Command{
			statusCommand(), whyCommand(), showCommand(), logsCommand(), adoptCommand(), usageCommand(), sandbox.Command(),
			serveCommand(), initCommand(), importer.Command(), check.Command(), linkCommand(), reloadCommand(), backupCommand(), recoverCommand(), simulate.Command(),
		},
	}
}
