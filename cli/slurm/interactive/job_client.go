package interactive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/node/api"
)

// signalBacklog is how many signals may wait while the command is busy. Any more are dropped.
const signalBacklog = 16

// jobClient is the part that the commands have in common: their calls to the cluster, their messages, and the
// signals that they catch.
type jobClient struct {
	CommonOptions
	commandName string
	// daemon gets RetryForever as soon as there is a job.
	daemon api.Client
	// signals is read by whichever loop is running: that of interruptibly, of a step, or of salloc's command.
	signals chan os.Signal
}

// newJobClient takes over this process's signals.
func newJobClient(commandName string, options CommonOptions) *jobClient {
	runtime.GOMAXPROCS(1) // The command only passes messages on, which is cheapest within one thread.
	c := &jobClient{
		CommonOptions: options,
		commandName:   commandName,
		daemon:        api.Local(),
		signals:       make(chan os.Signal, signalBacklog),
	}
	var toldOfWait sync.Once // A step may have a call under way for each of its nodes.
	c.daemon.Waiting = func(why string) {
		toldOfWait.Do(func() { c.inform("%s", why) })
	}
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) { // A signal that is ignored, as under nohup, must stay so.
			signal.Notify(c.signals, sig)
		}
	}
	// A closed stdout is then an error to handle, and not a death that leaves the job behind.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return c
}

// message formats a line for standard error, with the command's name before it and its control characters escaped.
func (c *jobClient) message(format string, args ...any) string {
	return c.commandName + ": " + job.Printable(fmt.Sprintf(format, args...))
}

// inform prints a message unless --quiet was given.
func (c *jobClient) inform(format string, args ...any) {
	if !c.Quiet {
		fmt.Fprintln(os.Stderr, c.message(format, args...))
	}
}

// printError prints an error, unless it only says that a signal ended a wait.
func (c *jobClient) printError(err error) {
	if interruptingSignal(err) == 0 {
		fmt.Fprintln(os.Stderr, c.message("error: %v", err))
	}
}

// fail prints an error that ends the command, and returns the exit status for it.
func (c *jobClient) fail(err error) int {
	c.printError(err)
	if sig := interruptingSignal(err); sig != 0 {
		return job.Exit{Signal: int(sig)}.Status()
	}
	return 1
}

// interruption is the error of a wait that a signal ended.
type interruption unix.Signal

func (i interruption) Error() string { return "interrupted by " + unix.SignalName(unix.Signal(i)) }

// interruptingSignal returns the signal that caused an error, or zero.
func interruptingSignal(err error) unix.Signal {
	sig, _ := errors.AsType[interruption](err)
	return unix.Signal(sig)
}

func isUserSignal(sig os.Signal) bool { return sig == unix.SIGUSR1 || sig == unix.SIGUSR2 }

// interruptibly runs wait with a context that a signal ends, and then returns an interruption. It always waits for
// wait to return. USR1 and USR2 are meant for tasks, of which there are none meanwhile, so it drops those.
func (c *jobClient) interruptibly(wait func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	done := make(chan error, 1)
	go func() { done <- wait(ctx) }()
	for {
		select {
		case err := <-done:
			if interrupted := context.Cause(ctx); interrupted != nil {
				return interrupted
			}
			return err
		case sig := <-c.signals:
			if !isUserSignal(sig) {
				cancel(interruption(sig.(unix.Signal)))
			}
		}
	}
}
