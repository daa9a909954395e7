package sandbox

// This file is `skerry sandbox [-- CMD]`, whose sandbox lasts as long as the user's program.

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/manager"
	"skerry/cli/sandbox/stage"
)

// startProgramStage has the work done by a child, since the program and the manager are to share new namespaces.
func startProgramStage(cmd *cli.Command) error {
	attributes, isolated := findIsolation()
	name := stage.Program
	if isolated {
		name = stage.IsolatedProgram
	}
	child := stage.Command(name, cmd.Root().Args().Tail()...)
	attributes.Pdeathsig = syscall.SIGTERM // The program then gets that too, even if this process is killed.
	child.SysProcAttr = &attributes
	return runInForeground(child, catchSignals())
}

// runProgram is the program stage. It returns the exit status of the user's program.
func runProgram(ctx context.Context, cmd *cli.Command, isolated bool) error {
	planned, err := planFromFlags(cmd)
	if err != nil {
		return err
	}
	planned.record.Isolated = isolated
	planned.record.Parent = manager.Identify(os.Getppid())
	planned.record.MadeDir = true
	argv := cmd.Args().Slice()
	if len(argv) == 0 {
		argv = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
		note("a sandbox of %d nodes. Try sinfo, or srun hostname. Leaving this shell removes it.",
			len(planned.record.Nodes))
	}
	signals := catchSignals() // Until now there was nothing to clean up, and --config may have waited for a pipe.
	dir, err := makeTempDir()
	if err != nil {
		return err
	}
	h, err := planned.start(ctx, dir, syscall.SysProcAttr{})
	if err != nil {
		return err
	}
	defer planned.cleanUp(ctx, h)
	if err := h.Changes(os.Environ()).Apply(); err != nil {
		return err
	}
	return runInForeground(stage.OnNode(planned.record.Nodes[0].Name, isolated, argv), signals)
}

// makeTempDir passes over a place that cannot be written to, from which no program may run, or that cannot go on PATH.
func makeTempDir() (string, error) {
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm", os.Getenv("HOME")} {
		if parent == "" || !home.AllowsPrograms(parent) || strings.Contains(parent, ":") {
			continue
		}
		if dir, err := os.MkdirTemp(parent, "skerry-sandbox-"); err == nil {
			return dir, os.Chmod(dir, 0o755) // In root's sandbox, jobs may run as other users.
		}
	}
	return "", errors.New("the sandbox needs a directory that you may write to, and that is not mounted noexec; " +
		"set TMPDIR to one")
}
