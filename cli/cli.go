// Package cli is skerry's own commands, and the way in to all commands.
//
// [Run] gives Slurm's commands to package slurm, which parses options as Slurm does. skerry's own are listed in
// rootCommand and parsed by urfave/cli. Each has a file here, or a package beneath this one if it is large.
//
// A command reaches a running cluster only through package api. It returns its error and does not print it, so that
// Run reports each error once.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"skerry/cli/check"
	"skerry/cli/debug"
	"skerry/cli/importer"
	"skerry/cli/install"
	"skerry/cli/sandbox"
	"skerry/cli/simulate"
	"skerry/cli/slurm"
	"skerry/cli/slurm/injob"
	"skerry/job"
)

// Run runs the command that the program's name or its first argument picks, and returns the exit status.
func Run(programName string, args []string) int {
	switch {
	case isSlurmCommand(programName):
		return runSlurmCommand(programName, args)
	case slurm.WhyAbsent(programName) != "":
		return exitStatus(errors.New(slurm.WhyAbsent(programName)))
	case len(args) > 0 && injob.Has(args[0]):
		return injob.Run(args[0], args[1:])
	case len(args) > 0 && isSlurmCommand(args[0]):
		return runSlurmCommand(args[0], args[1:])
	case len(args) == 2 && args[0] == "help" && isSlurmCommand(args[1]):
		return slurm.Run(args[1], []string{"--help"})
	}
	return exitStatus(runOwnCommand(detachCount(args)))
}

// exitStatus reports the error of a command, which may be nil.
func exitStatus(err error) int {
	if err == nil {
		return 0
	}
	if message := err.Error(); message != "" { // An error without a message only sets the exit status.
		fmt.Fprintln(os.Stderr, "skerry: error:", job.Printable(message))
	}
	if withStatus, ok := errors.AsType[cli.ExitCoder](err); ok {
		return withStatus.ExitCode()
	}
	return 1
}

func isSlurmCommand(name string) bool { return slices.Contains(slurm.Names(), name) }

func runSlurmCommand(name string, args []string) int {
	if err := sandbox.Enter(name); err != nil {
		return exitStatus(err)
	}
	return slurm.Run(name, args)
}

// runOwnCommand runs one of skerry's own commands, with skerry's wording for mistakes on the command line.
func runOwnCommand(args []string) error {
	root := rootCommand()
	var notFoundErr error // The library's hooks for an unknown name cannot return an error.
	root.OnUsageError = usageError
	root.CommandNotFound = func(_ context.Context, _ *cli.Command, name string) {
		notFoundErr = unknownCommandError(root, name)
	}
	prepare := func(command, parent *cli.Command) {
		command.OnUsageError = usageError
		if command.ArgsUsage == "" {
			command.Before = refuseOperands
		}
		// The library takes the 42 in `skerry why 42 --help` for a subcommand to give help on.
		command.CommandNotFound = func(ctx context.Context, _ *cli.Command, _ string) {
			notFoundErr = cli.ShowCommandHelp(ctx, parent, command.Name)
		}
	}
	for _, command := range root.Commands {
		prepare(command, root)
		for _, subcommand := range command.Commands {
			prepare(subcommand, command)
		}
	}
	sandbox.DefaultToOwnFiles(root.Command("check"))
	sandbox.DefaultToOwnFiles(root.Command("debug"))
	root.Before = keepToSandbox
	if err := root.Run(context.Background(), append([]string{"skerry"}, args...)); err != nil {
		return err
	}
	return notFoundErr
}

// keepToSandbox keeps a command that runs in a sandbox from reaching anything else.
func keepToSandbox(ctx context.Context, root *cli.Command) (context.Context, error) {
	switch name := root.Args().First(); name {
	case sandbox.Name: // It may be at work on another one.
		return ctx, nil
	case "init", "install", "uninstall", "link", "serve", "recover", "adopt":
		return ctx, sandbox.RefuseOwnBinary(name)
	}
	return ctx, sandbox.Enter(root.Name)
}

func refuseOperands(ctx context.Context, cmd *cli.Command) (context.Context, error) {
	if !cmd.Args().Present() {
		return ctx, nil
	}
	err := fmt.Errorf("%s takes only options, not %.40q", cmd.Name, cmd.Args().First())
	return ctx, usageError(ctx, cmd, err, true)
}

// usageError takes the place of the library's answer to a mistake, which is the whole help text.
func usageError(_ context.Context, cmd *cli.Command, err error, _ bool) error {
	return fmt.Errorf("%w; `%s --help` lists the options", err, cmd.FullName())
}

// rootCommand is `skerry`, with its commands in the order in which the help lists them.
func rootCommand() *cli.Command {
	return &cli.Command{
		Name:  "skerry",
		Usage: "a workload manager for small clusters, with Slurm's commands",
		Description: "Slurm's commands work by their own names once linked, and always as in `skerry sbatch`:\n" +
			strings.Join(slurm.Names(), " "),
		Version: version(),
		// Parsing stops at the command's name, so that the error for a misspelt command is not about its options.
		StopOnNthArg:   new(1),
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // Run reports errors.
		Commands: []*cli.Command{
			statusCommand(),
			whyCommand(),
			showCommand(),
			logsCommand(),
			waitCommand(),
			rerunCommand(),
			shellCommand(),
			attachCommand(),
			sshProxyCommand(),
			forwardCommand(),
			usageCommand(),
			eventsCommand(),
			webCommand(),
			sandbox.Command(runSandboxDaemon),
			initCommand(),
			install.Command(),
			install.UninstallCommand(),
			importer.Command(),
			check.Command(),
			debug.Command(),
			reloadCommand(),
			configCommand(),
			backupCommand(),
			recoverCommand(),
			serveCommand(),
			linkCommand(),
			adoptCommand(),
			simulate.Command(),
			versionCommand(),
			install.ManualCommand(),
		},
	}
}
