package cli

// This file has the commands for working inside a job by hand. Package slurm/interactive carries them out.

import (
	"context"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
	"skerry/cli/slurm/interactive"
)

// withStatus is the error of a command that has printed all there is to say.
func withStatus(status int) error {
	if status == 0 {
		return nil
	}
	return cli.Exit("", status)
}

func shellCommand() *cli.Command {
	return &cli.Command{
		Name:      "shell",
		Usage:     "start a shell as a job, which outlives its terminal",
		ArgsUsage: "[srun's options] [COMMAND [ARGUMENT...]]",
		Description: "Ctrl-\\ detaches, as does closing the terminal, and `skerry attach` returns.\n" +
			"With --detach it only prints the job's id. `skerry shell --help` lists the options.",
		SkipFlagParsing: true,
		HideHelp:        true,
		Action: func(_ context.Context, cmd *cli.Command) error {
			return withStatus(slurm.RunShell(cmd.Args().Slice()))
		},
	}
}

func attachCommand() *cli.Command {
	return &cli.Command{
		Name:        "attach",
		Usage:       "return to a shell that `skerry shell` started",
		ArgsUsage:   "[JOB or NAME]",
		Description: "Without an argument it takes your only shell, or lists them. Ctrl-\\ detaches.",
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.NArg() > 1 {
				return fmt.Errorf("name at most one shell, as in `skerry %s 42`", cmd.Name)
			}
			return withStatus(interactive.Attach(cmd.Args().First()))
		},
	}
}

func nodeFlag() cli.Flag {
	return &cli.StringFlag{Name: "node", Usage: "the `NODE` of the job to reach, in place of its first"}
}

func sshProxyCommand() *cli.Command {
	return &cli.Command{
		Name:      "ssh-proxy",
		Usage:     "be ssh's ProxyCommand, so that ssh, scp and editors land inside a job",
		ArgsUsage: "JOB or NAME",
		Description: "With these lines in ~/.ssh/config, `ssh 42.skerry` logs in to job 42:\n" +
			"Host *.skerry\n" +
			"  ProxyCommand skerry ssh-proxy %h\n" +
			"  HostKeyAlias skerry\n" +
			"  StrictHostKeyChecking accept-new",
		Flags: []cli.Flag{nodeFlag()},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.NArg() != 1 || cmd.Args().First() == "" {
				return fmt.Errorf("name one job, as in `ssh -o ProxyCommand='skerry %s 42' job`", cmd.Name)
			}
			return withStatus(interactive.SSHProxy(cmd.Args().First(), cmd.String("node")))
		},
	}
}

func forwardCommand() *cli.Command {
	return &cli.Command{
		Name:        "forward",
		Usage:       "bring a port of a job's node to loopback here, for a notebook or TensorBoard",
		ArgsUsage:   "JOB PORT",
		Description: "It prints the address, serves only your own connections, and ends with the job.",
		Flags: []cli.Flag{
			&cli.Uint16Flag{
				Name:        "local-port",
				Usage:       "the `PORT` to listen on here, where 0 is any that is free",
				DefaultText: "the job's",
			},
			nodeFlag(),
		},
		Action: runForward,
	}
}

func runForward(_ context.Context, cmd *cli.Command) error {
	if cmd.NArg() != 2 || cmd.Args().First() == "" {
		return fmt.Errorf("name a job and a port, as in `skerry %s 42 8888`", cmd.Name)
	}
	port, err := strconv.ParseUint(cmd.Args().Get(1), 10, 16)
	if err != nil || port == 0 {
		return fmt.Errorf("%.40q is not a port; write a number from 1 to 65535", cmd.Args().Get(1))
	}
	options := interactive.ForwardOptions{Job: cmd.Args().First(), Node: cmd.String("node"), Port: uint16(port)}
	if cmd.IsSet("local-port") {
		options.LocalPort = new(cmd.Uint16("local-port"))
	}
	return withStatus(interactive.Forward(options))
}
