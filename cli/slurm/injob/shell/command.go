package shell

// This file starts the user's shell or command, and sees that it ends with its job.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// hangUpInterval is how often a job that is ending looks whether its shell has come back to its prompt.
const hangUpInterval = 100 * time.Millisecond

// command is the process that leads the terminal's session.
type command struct {
	cmd *exec.Cmd
	pty *pseudoTerminal
}

// startCommand starts the user's shell if argv is empty.
func startCommand(argv []string, pty *pseudoTerminal) (*command, error) {
	if len(argv) == 0 {
		argv = []string{findShell()}
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // The user put "." on PATH, and a shell would honour that.
		cmd.Err = nil
	}
	// Profiles take ENVIRONMENT=BATCH to mean that there is no terminal.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return variable == "ENVIRONMENT=BATCH" })
	cmd.Env = append(cmd.Env, Variable+"="+os.Getenv("SLURM_JOB_ID"))
	cmd.Stdin = pty.slave
	cmd.Stdout = pty.slave
	cmd.Stderr = pty.slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return &command{cmd: cmd, pty: pty}, cmd.Start()
}

// findShell falls back on a common shell where the node or the job's image lacks the user's own.
func findShell() string {
	for _, name := range []string{os.Getenv("SHELL"), "bash"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return "/bin/sh"
}

// exitForStartError gives the status that a shell would.
func exitForStartError(err error) job.Exit {
	const (
		notRunnable = 126
		notFound    = 127
	)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return job.Exit{Code: notFound}
	}
	return job.Exit{Code: notRunnable}
}

// wait returns when the command has exited. It passes on the signals that are sent to the job's script.
//
// When the job ends, each of its processes gets TERM, which an interactive shell ignores. That is hung up on instead,
// but only at its prompt, so that a program which it runs has its time to save its work.
func (c *command) wait(signals <-chan os.Signal) (exit job.Exit, wasStopped bool) {
	exited := make(chan struct{})
	go func() {
		_ = c.cmd.Wait() // Its state says all that the error would.
		close(exited)
	}()
	var hangUpDue <-chan time.Time
	for {
		select {
		case <-exited:
			status := c.cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return job.Exit{Signal: int(status.Signal())}, wasStopped
			}
			return job.Exit{Code: status.ExitStatus()}, wasStopped
		case sig := <-signals:
			if sig == unix.SIGTERM {
				wasStopped = true
				hangUpDue = time.After(hangUpInterval)
			} else {
				_ = c.cmd.Process.Signal(sig) // It fails only once the command has exited.
			}
		case <-hangUpDue:
			c.hangUpAtPrompt()
			hangUpDue = time.After(hangUpInterval)
		}
	}
}

func (c *command) hangUpAtPrompt() {
	group := c.pty.foregroundGroup()
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", group))
	if err == nil && isInteractiveShell(strings.Split(strings.TrimSuffix(string(commandLine), "\x00"), "\x00")) {
		_ = unix.Kill(-group, unix.SIGHUP) // It fails only once the shell has exited.
	}
}

// isInteractiveShell recognises sh, bash, zsh, fish and their kin, when they were given nothing to run.
func isInteractiveShell(argv []string) bool {
	isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	return strings.HasSuffix(filepath.Base(argv[0]), "sh") && !slices.ContainsFunc(argv[1:], isOperand)
}
