// Package sandbox is `skerry sandbox`, which runs a throwaway cluster of real daemons on loopback, with no root and no
// config file.
//
// The binary runs itself again in stages, since a Go program can get new namespaces only for a process that it starts:
//
//   - The command that the user typed finds out whether namespaces are allowed, by starting a probe in them.
//   - It then starts the manager, in those namespaces if it can. The manager starts the daemons and the user's program.
//     It cleans up when that program ends, or when the command is killed.
//   - In namespaces, each daemon and the user's program first pass through the host stage, which takes a node's name
//     as its host name.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/shape"
)

// These are the values of the hidden option --stage.
const (
	probeStage           = "probe"
	isolatedManagerStage = "isolated" // The manager is in namespaces of its own.
	plainManagerStage    = "plain"    // The manager is in the caller's namespaces.
	hostStage            = "host"
)

// Command is `skerry sandbox`.
func Command() *cli.Command {
	return &cli.Command{
		Name:         "sandbox",
		Usage:        "run a shell or a command in a throwaway cluster; needs no root",
		ArgsUsage:    "[-- CMD...]",
		StopOnNthArg: new(1), // The options after CMD are its own.
		Flags: append(shape.Flags(),
			&cli.StringFlag{Name: "stage", Hidden: true},
			&cli.StringFlag{Name: "host", Hidden: true},
		),
		Action: runStage,
	}
}

func runStage(ctx context.Context, cmd *cli.Command) error {
	// A child gets its Pdeathsig when the thread that started it ends, so that thread must last as long as the process.
	runtime.LockOSThread()
	argv := cmd.Args().Slice()
	switch stage := cmd.String("stage"); stage {
	case "":
		cluster, err := shape.FromFlags(cmd)
		if err != nil {
			return err
		}
		return startManager(cluster, argv)
	case probeStage:
		return probe()
	case hostStage:
		return execOnHost(cmd.String("host"), argv)
	default:
		cluster, err := receiveShape()
		if err != nil {
			return err
		}
		m := &manager{shape: cluster, isolated: stage == isolatedManagerStage}
		return m.run(ctx, argv)
	}
}

// stageCommand prepares this binary to run again, as another stage.
func stageCommand(stage string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", append([]string{"sandbox", "--stage", stage}, args...)...)
	cmd.Args[0] = "skerry"
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return cmd
}

// startManager runs the manager in the foreground, and returns its exit status.
func startManager(cluster *shape.Shape, argv []string) error {
	for _, note := range cluster.Notes {
		fmt.Fprintln(os.Stderr, "skerry:", note)
	}
	if len(argv) == 0 {
		argv = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
		fmt.Fprintf(os.Stderr, "skerry: a sandbox of %d nodes. Try sinfo, or srun hostname. "+
			"Leaving this shell removes it.\n", len(cluster.Nodes))
	}
	stage := isolatedManagerStage
	attributes := findIsolation()
	if attributes == nil {
		stage = plainManagerStage
		attributes = &syscall.SysProcAttr{}
		fmt.Fprintln(os.Stderr, "skerry: user namespaces are not allowed here, so the nodes share this machine's "+
			"host name and their own names do not resolve; $SLURMD_NODENAME tells them apart")
	}
	attributes.Pdeathsig = syscall.SIGTERM // The manager then cleans up even if this process is killed.

	handover, err := shapeFile(cluster)
	if err != nil {
		return err
	}
	defer handover.Close()
	cmd := stageCommand(stage, append([]string{"--"}, argv...)...)
	cmd.ExtraFiles = []*os.File{handover}
	cmd.SysProcAttr = attributes
	return runInForeground(cmd, catchSignals())
}
