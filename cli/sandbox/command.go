// Package sandbox is `skerry sandbox`, which runs a throwaway cluster of real daemons on loopback, with no root and no
// config file.
//
// `start` makes the sandbox's files and starts its manager, which outlives it and starts a daemon for each node.
// `stop` has the manager clean up. `skerry sandbox CMD` is those two, in a temporary directory, with CMD in between.
//
// The packages beneath are:
//
//	shape    what cluster the sandbox is
//	home     the sandbox's directory, and the environment of its commands and jobs
//	mpi      what MPI libraries need in it
//	stage    running the binary again, in namespaces where those are allowed
//	manager  the process that keeps the sandbox
//	daemon   a node's daemon, with the hooks by which things are made to fail
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/daemon"
	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/manager"
	"skerry/cli/sandbox/stage"
	"skerry/node"
)

// Name is the command's name.
const Name = "sandbox"

const description = "With no command of its own, it runs CMD or a shell in a sandbox that lasts as long as that.\n" +
	"`skerry sandbox start DIR` starts one that lasts until `skerry sandbox stop DIR`, and takes the same options.\n" +
	"`skerry sandbox env DIR` prints what a shell must export to use it.\n" +
	"Inside a sandbox, `crash NODE`, `boot NODE`, `end JOB --as EVENT` and `outage TIME` make things fail."

// WithDaemonOptions calls serve with what every daemon gets of its process: its version, log level and signals.
type WithDaemonOptions func(ctx context.Context, serve func(context.Context, node.Options) error) error

// Command is `skerry sandbox`.
func Command(withDaemonOptions WithDaemonOptions) *cli.Command {
	command := &cli.Command{
		Name:         Name,
		Usage:        "run a throwaway cluster, for a shell, a command or tests; needs no root",
		Description:  description,
		ArgsUsage:    "[-- CMD...]",
		StopOnNthArg: new(1), // The options after CMD are its own.
		Flags:        append(startFlags(), &cli.StringFlag{Name: stage.Flag, Hidden: true}),
		Commands:     append([]*cli.Command{startCommand(), stopCommand(), envCommand()}, failureCommands()...),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			return runStage(ctx, cmd, withDaemonOptions)
		},
	}
	for _, flag := range command.Flags {
		keepFromSubcommands(flag)
	}
	// The library looks for a subcommand even after "--", and `skerry sandbox -- env` must run the program env.
	command.SuggestCommandFunc = func(_ []*cli.Command, name string) string {
		typed := command.Root().Args().Slice()
		if typed[len(typed)-command.NArg()-1] == "--" {
			return ""
		}
		return name
	}
	for _, subcommand := range command.Commands {
		subcommand.HideHelpCommand = true // A directory or a node may be called help.
		subcommand.Before = func(ctx context.Context, cmd *cli.Command) (context.Context, error) {
			if misplaced := command.LocalFlagNames(); len(misplaced) > 0 {
				return ctx, fmt.Errorf("put --%s after `%s`", misplaced[0], cmd.FullName())
			}
			return ctx, nil
		}
	}
	return command
}

// keepFromSubcommands stops the library from accepting an option of `skerry sandbox` after `stop` and the like.
func keepFromSubcommands(flag cli.Flag) {
	switch flag := flag.(type) {
	case *cli.IntFlag:
		flag.Local = true
	case *cli.StringFlag:
		flag.Local = true
	case *cli.DurationFlag:
		flag.Local = true
	}
}

// runStage runs the stage that the hidden option names. Without it, the user has typed the command.
func runStage(ctx context.Context, cmd *cli.Command, withDaemonOptions WithDaemonOptions) error {
	// A child gets its Pdeathsig when the thread that started it ends, so that thread must last as long as the process.
	runtime.LockOSThread()
	args := cmd.Args()
	h, isOwnBinary := home.OfExecutable()
	switch name := cmd.String(stage.Flag); {
	case name == "":
		return startProgramStage(cmd)
	case name == stage.Program || name == stage.IsolatedProgram:
		return runProgram(ctx, cmd, name == stage.IsolatedProgram)
	case name == stage.MPIHelper && args.Len() > 0:
		return runMPIHelper(args.Slice())
	case name == stage.Probe:
		return stage.RunProbe()
	case name == stage.Host && args.Len() > 1:
		return stage.RunHost(args.First(), args.Tail())
	case name == stage.Manager && isOwnBinary:
		return manager.Run(ctx, h)
	case (name == stage.Daemon || name == stage.CrashedDaemon) && isOwnBinary:
		return withDaemonOptions(ctx, func(ctx context.Context, options node.Options) error {
			options.Name = args.First()
			options.WithoutAgent = name == stage.CrashedDaemon
			return daemon.Serve(ctx, h, options)
		})
	}
	return errors.New("--" + stage.Flag + " is for the sandbox's own use")
}

// operand returns the one operand that a subcommand takes.
func operand(cmd *cli.Command) (string, error) {
	if cmd.NArg() != 1 || cmd.Args().First() == "" {
		return "", fmt.Errorf("`%s` takes one %s; `%[1]s --help` says more", cmd.FullName(), cmd.ArgsUsage)
	}
	return cmd.Args().First(), nil
}

// Enter must come before any other command runs. If the process is in a sandbox, it keeps the command to that.
func Enter(commandName string) error {
	h, inSandbox := home.Current()
	if !inSandbox {
		return nil
	}
	return h.Enter(commandName)
}

// DefaultToOwnFiles is for the commands that read a node's files, and would take the machine's when the daemon does
// not answer. In a sandbox, it makes that one's files the defaults of their --config and --state.
// It must come before the command line is parsed.
func DefaultToOwnFiles(command *cli.Command) {
	h, inSandbox := home.Current()
	if !inSandbox {
		return
	}
	defaults := map[string]string{"config": h.ConfigFile(), "state": h.StateDir(h.CurrentNode())}
	for _, flag := range command.Flags {
		if flag, isText := flag.(*cli.StringFlag); isText && defaults[flag.Name] != "" {
			flag.Value = defaults[flag.Name]
		}
	}
}

// RefuseOwnBinary is for the commands that act on the machine itself, which those of a sandbox must never reach.
func RefuseOwnBinary(commandName string) error {
	if h, isOwnBinary := home.OfExecutable(); isOwnBinary {
		const refusal = "this skerry belongs to the sandbox in %s, and `skerry %s` acts on the machine; run it outside"
		return fmt.Errorf(refusal, h.Dir(), commandName)
	}
	return nil
}

// note tells the user something about the sandbox that is no error.
func note(format string, args ...any) { fmt.Fprintf(os.Stderr, "skerry: "+format+"\n", args...) }
