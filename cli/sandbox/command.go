// Package sandbox runs a throwaway cluster of real daemons on loopback, with no root and no file.
//
// The command starts a keeper, in new namespaces where those are allowed. The
// keeper starts the daemons and the user's program, and cleans up when that
// ends or when the command itself is killed.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"
)

// maxNodes keeps a slip of the finger from filling the machine: each node takes about 25 MB.
const maxNodes = 250

// Command is `skerry sandbox`.
func Command() *cli.Command {
	return &cli.Command{
		Name: "sandbox", Usage: "run a shell or a command in a throwaway cluster; needs no root", ArgsUsage: "[-- CMD...]",
		StopOnNthArg: new(1),
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "nodes", Value: 4, Usage: "how many nodes"},
			&cli.IntFlag{Name: "cpus", Value: 8, Usage: "CPUs on each node, with 2000 MB for each"},
			// The stages by which the command starts itself again.
			&cli.StringFlag{Name: "stage", Hidden: true},
			&cli.StringFlag{Name: "host", Hidden: true},
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			// A child's death signal comes when the thread that started it ends.
			runtime.LockOSThread()
			nodes := c.Int("nodes")
			cpus := c.Int("cpus")
			argv := c.Args().Slice()
			if nodes < 1 || nodes > maxNodes || cpus < 1 || cpus > 4096 {
				return fmt.Errorf("--nodes takes 1 to %d, and --cpus 1 to 4096", maxNodes)
			}
			switch stage := c.String("stage"); stage {
			case "":
				return startKeeper(nodes, cpus, argv)
			case probeStage:
				return probe()
			case hostStage:
				return becomeHost(c.String("host"), argv)
			default:
				return (&keeper{nodes: nodes, cpus: cpus, isolated: stage == isolatedStage}).run(ctx, argv)
			}
		},
	}
}

const (
	probeStage    = "probe"
	isolatedStage = "isolated"
	plainStage    = "plain"
	hostStage     = "host"
)

func stageCommand(stage string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", append([]string{"sandbox", "--stage", stage}, args...)...)
	cmd.Args[0] = "skerry"
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

func startKeeper(nodes, cpus int, argv []string) error {
	if len(argv) == 0 {
		argv = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
		fmt.Fprintf(os.Stderr, "skerry: a sandbox of %d nodes. Try sinfo, or srun -N%[1]d hostname. Leaving this shell removes it.\n", nodes)
	}
	stage := isolatedStage
	attr := isolation()
	if attr == nil {
		stage = plainStage
		attr = &syscall.SysProcAttr{}
		fmt.Fprintln(os.Stderr, "skerry: user namespaces are not allowed here, so the nodes share this machine's host name and their own names do not resolve; $SLURMD_NODENAME tells them apart")
	}
	cmd := stageCommand(stage, append([]string{"--nodes", strconv.Itoa(nodes), "--cpus", strconv.Itoa(cpus), "--"}, argv...)...)
	cmd.SysProcAttr = attr
	attr.Pdeathsig = syscall.SIGTERM
	return attend(cmd, catchSignals())
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	return signals
}

// attend runs a command on this process's streams, passes signals on to it, and returns its status as an error.
func attend(cmd *exec.Cmd, signals <-chan os.Signal) error {
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return cli.Exit(err, 127)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			if typed := s == syscall.SIGINT || s == syscall.SIGQUIT; !typed || !term.IsTerminal(0) { // A terminal has sent it those itself.
				_ = cmd.Process.Signal(s) // It may have just ended.
			}
		case err := <-exited:
			if _, failed := errors.AsType[*exec.ExitError](err); !failed {
				return err
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return cli.Exit("", 128+int(status.Signal()))
			}
			return cli.Exit("", cmd.ProcessState.ExitCode())
		}
	}
}
