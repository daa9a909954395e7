package sandbox

// This file runs a child so that to the user it seems to be the command itself.

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"skerry/cli/sandbox/stage"
)

// exitBySignal is what a shell adds a signal's number to, for the status of a program that died of it.
const exitBySignal = 128

// endingSignals lists those by which a user ends a command. One that is ignored, as under nohup, is left out, since
// catching it would undo that for the user's program too.
func endingSignals() []os.Signal {
	all := []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}
	return slices.DeleteFunc(all, signal.Ignored)
}

// catchSignals keeps the ending signals from ending this process, which has to clean up.
func catchSignals() <-chan os.Signal {
	caught := endingSignals()
	signals := make(chan os.Signal, len(caught))
	signal.Notify(signals, caught...)
	return signals
}

// runInForeground runs a command on this process's standard streams, and passes the signals on to it.
// It returns the command's exit status as an error.
func runInForeground(cmd *exec.Cmd, signals <-chan os.Signal) error {
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return cli.Exit(err, stage.ExitCannotStart)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			if !cameFromTerminal(received) {
				_ = cmd.Process.Signal(received) // The command may have just ended.
			}
		case err := <-exited:
			return asExitStatus(err)
		}
	}
}

// cameFromTerminal reports whether a signal was probably typed. A terminal sends those to the child too.
func cameFromTerminal(received os.Signal) bool {
	canBeTyped := received == syscall.SIGINT || received == syscall.SIGQUIT
	return canBeTyped && term.IsTerminal(syscall.Stdin)
}

// asExitStatus turns the failure of a child into an error that prints nothing and exits as the child did.
func asExitStatus(err error) error {
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	if !hasExited {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return cli.Exit("", exitBySignal+int(status.Signal()))
	}
	return cli.Exit("", exit.ExitCode())
}
