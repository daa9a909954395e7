package interactive

// This file joins the user's terminal to a shell that runs in a job. Package injob/shell is the other end.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm/injob/shell"
	"skerry/internal/wire"
	"skerry/job"
)

const (
	detachKeyName = `Ctrl-\`
	detachKey     = 0x1c
	// inputBacklog is how many reads of the keyboard may wait for a shell that cannot be reached.
	inputBacklog = 1024
	// lastWriteTimeout ends the wait for a terminal that takes no more output, once the command is to exit.
	lastWriteTimeout = time.Second
	// slowStartDelay is how long a shell may take to answer before the user is told of the wait.
	slowStartDelay = 3 * time.Second
)

// longDetachKey matches the detach key as xterm and kitty send it to programs, such as Vim, that ask for longer codes.
var longDetachKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[(27;5;92~|92[0-9:]*;(5|69|133|197)(:1)?u)`) // The larger ones have a lock key on.
})

var errDetached = errors.New("the user has detached")

// cutAtDetachKey returns the keys that come before the detach key, and whether that is among them.
func cutAtDetachKey(keys []byte) (before []byte, found bool) {
	if place := longDetachKey().FindIndex(keys); place != nil {
		keys = keys[:place[0]]
		found = true
	}
	before, _, hasPlainKey := bytes.Cut(keys, []byte{detachKey})
	return before, found || hasPlainKey
}

// attachment is a terminal while it is attached. Its goroutines end with the process.
type attachment struct {
	conn *stepConn
	// inputs has what is to be sent. It lets the detach key work while the job's node cannot be reached.
	inputs chan shell.Input
	// stop ends the attachment, for the first reason that it is given.
	stop context.CancelCauseFunc
	end  atomic.Pointer[shell.End]

	// mu guards the terminal's output, and the fields below.
	mu   sync.Mutex
	undo string
	over bool // Nothing more may be written.
}

// greetShell tells a shell the terminal's size, and returns its first output. Until then the terminal is left as it is,
// so that Ctrl-C works while the job's script is slow to start, as when its image is being pulled.
func (c *jobClient) greetShell(j *job.Job, conn *stepConn) (shell.Output, error) {
	var first shell.Output
	var errRead error
	greeted := make(chan struct{})
	go func() { // It ends with the step.
		defer close(greeted)
		_ = wire.Write(conn, sizeInput()) // It fails once the step has ended, and then so does the read.
		errRead = wire.Read(conn, shell.MaxFrame, &first)
	}()
	slow := time.AfterFunc(slowStartDelay, func() { c.inform("waiting for the shell of job %d to answer", j.ID) })
	defer slow.Stop()
	if err := c.awaitEnd(greeted); err != nil {
		return shell.Output{}, err
	}
	if errRead != nil {
		conn.hangUp()
		return first, lostConnection(j, conn)
	}
	return first, nil
}

// attach runs until the terminal detaches or the shell ends, and returns the command's exit status.
func (c *jobClient) attach(j *job.Job, conn *stepConn, first shell.Output) int {
	restoreTerminal := c.makeTerminalRaw()
	a := &attachment{conn: conn, inputs: make(chan shell.Input, inputBacklog)}
	var reason error
	err := c.interruptibly(func(ctx context.Context) error {
		ctx, a.stop = context.WithCancelCause(ctx)
		a.start(ctx, first)
		go c.warnOfEnd(ctx, j, func(text string) { a.send(ctx, shell.Input{Notice: text}) })
		<-ctx.Done()
		reason = context.Cause(ctx)
		return nil
	})
	end := a.finish()
	restoreTerminal()
	conn.hangUp()

	comeBack := fmt.Sprintf("`skerry attach %d` returns to it", j.ID)
	switch {
	case end != nil && end.Status != nil:
		return *end.Status
	case err != nil:
		return c.fail(err)
	case errors.Is(reason, errDetached):
		c.inform("detached from job %d, which runs on; %s", j.ID, comeBack)
		return 0
	case end != nil && end.Replaced:
		c.inform("detached, because another terminal has attached to job %d; %s", j.ID, comeBack)
		return 0
	}
	if stopped := c.stoppedJob(j); stopped != nil {
		return c.reportEndOfShell(stopped)
	}
	return c.fail(lostConnection(j, conn))
}

func (a *attachment) start(ctx context.Context, first shell.Output) {
	resized := make(chan os.Signal, 1)
	resized <- unix.SIGWINCH // The size may have changed since the greeting.
	signal.Notify(resized, unix.SIGWINCH)
	go func() {
		for range resized {
			a.send(ctx, sizeInput())
		}
	}()
	go a.writeInputs(ctx)
	go func() { a.stop(a.readKeys(ctx)) }()
	go func() { a.stop(a.showOutput(first)) }()
}

func (a *attachment) send(ctx context.Context, input shell.Input) {
	select {
	case a.inputs <- input:
	case <-ctx.Done():
	}
}

func sizeInput() shell.Input {
	size := terminalSize()
	if size == nil { // The terminal has hung up.
		size = new(job.Terminal)
	}
	return shell.Input{Size: size}
}

// writeInputs stops the attachment when it comes to an empty input, so that the keys before that one are sent first.
func (a *attachment) writeInputs(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case input := <-a.inputs:
			if input.Keys == nil && input.Size == nil && input.Notice == "" {
				a.stop(errDetached)
				return
			}
			_ = wire.Write(a.conn, input) // It fails once the step has ended, which showOutput finds out too.
		}
	}
}

// readKeys returns after the detach key, or when the terminal has hung up.
func (a *attachment) readKeys(ctx context.Context) error {
	for {
		buffer := make([]byte, 4<<10)
		size, err := os.Stdin.Read(buffer)
		keys, detaches := cutAtDetachKey(buffer[:size])
		if len(keys) > 0 {
			a.send(ctx, shell.Input{Keys: keys})
		}
		if detaches || err != nil {
			ctx, cancel := context.WithTimeout(ctx, lastWriteTimeout)
			defer cancel()
			a.send(ctx, shell.Input{})
			<-ctx.Done()
			return errDetached
		}
	}
}

// showOutput returns when the shell has no more.
func (a *attachment) showOutput(output shell.Output) error {
	for a.show(output) {
		output = shell.Output{}
		if err := wire.Read(a.conn, shell.MaxFrame, &output); err != nil {
			return err
		}
	}
	return io.EOF
}

func (a *attachment) show(output shell.Output) (more bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.over {
		return false
	}
	_, _ = os.Stdout.Write(output.Text) // If the terminal has hung up, readKeys finds that out too.
	a.undo = output.Undo
	a.end.Store(output.End)
	return output.End == nil
}

// finish takes the terminal back to its normal state, and returns the shell's last word if it has had one.
func (a *attachment) finish() *shell.End {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.over = true
		if end := a.end.Load(); end == nil || end.Status == nil {
			a.undo += "\r\n" // A message follows.
		}
		_, _ = os.Stdout.WriteString(a.undo)
	}()
	select {
	case <-finished:
	case <-time.After(lastWriteTimeout):
	}
	return a.end.Load()
}
