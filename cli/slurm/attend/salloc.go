package attend

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"skerry/job"
	"skerry/node/api"
)

// Salloc runs a command inside a new allocation, and returns salloc's exit status.
func Salloc(o SallocOrder) int {
	a := newAttendant("salloc", o.Manner)
	own, err := a.allocate(o.New, "Job submit/allocate failed")
	if err != nil {
		return a.fail(err)
	}
	a.inform("Granted job allocation %d", own.ID)
	if o.Bell && own.waited && term.IsTerminal(unix.Stderr) {
		fmt.Fprint(os.Stderr, "\a")
	}
	if o.New.Detached {
		return 0
	}
	exit, over, err := a.runCommand(&o, own)
	if err != nil {
		exit = job.Exit{Code: a.fail(fmt.Errorf("Unable to exec command %q: %w", o.Argv[0], err))}
	}
	if !over {
		a.inform("Relinquishing job allocation %d", own.ID)
		a.release(own.ID, exit)
	}
	return exit.Status()
}

// runCommand also reports whether the allocation ended meanwhile.
//
// The command stays in salloc's process group, so Ctrl-Z and fg act on both. An
// interactive shell makes a group of its own, and takes the terminal by itself.
func (a *attendant) runCommand(o *SallocOrder, own allocation) (exit job.Exit, over bool, err error) {
	cmd := exec.Command(o.Argv[0], o.Argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // The user put "." on PATH.
		cmd.Err = nil
	}
	cmd.Dir = o.Dir
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), job.DescribesJob), own.Environment(own.cluster)...)
	restore := keepTerminal()
	interactive := restore != nil
	if interactive {
		defer restore()
	}
	if err := cmd.Start(); err != nil {
		return exit, false, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	send := func(sig os.Signal) { _ = cmd.Process.Signal(sig) } // It fails only once the command has exited.

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	revoked := make(chan *job.Job, 1)
	go func() { // It ends with ctx.
		if list, err := api.Await.Do(ctx, a.client, api.Awaited{Job: own.ID, Until: api.Stopping}); err == nil {
			revoked <- list.Jobs[0]
		} else if ctx.Err() == nil {
			a.fail(fmt.Errorf("job %d cannot be watched: %w", own.ID, err))
		}
	}()
	for {
		select {
		case err := <-exited:
			if cmd.ProcessState == nil {
				return exit, over, err
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return job.Exit{Signal: int(status.Signal())}, over, nil
			}
			return job.Exit{Code: cmd.ProcessState.ExitCode()}, over, nil
		case j := <-revoked:
			if over {
				continue
			}
			over = true
			fmt.Fprintln(os.Stderr, a.line("Job allocation %d has been revoked. %s", own.ID, endOf(j)))
			if o.KillSignal != 0 {
				send(unix.Signal(o.KillSignal))
			} else if interactive {
				send(unix.SIGHUP)
			}
		case sig := <-a.signals:
			if interactive && (sig == unix.SIGINT || sig == unix.SIGQUIT) { // The terminal has sent the command its own.
				continue
			}
			send(sig)
			if sig == unix.SIGHUP && !over { // Nobody is left to give the nodes back.
				over = true
				a.cancel(own.ID, interruption(unix.SIGHUP))
			}
		}
	}
}
