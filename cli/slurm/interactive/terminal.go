package interactive

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"skerry/job"
)

// foregroundPollInterval is how often an srun in the background of a terminal tries to read it again.
const foregroundPollInterval = 200 * time.Millisecond

// terminalSize is nil unless the standard input is a terminal.
func terminalSize() *job.Terminal {
	size, err := unix.IoctlGetWinsize(unix.Stdin, unix.TIOCGWINSZ)
	if err != nil {
		return nil
	}
	return &job.Terminal{Rows: size.Row, Columns: size.Col}
}

// makeTerminalRaw lets every key pass on to the step's terminal, and returns a function that undoes that.
func (c *jobClient) makeTerminalRaw() (restore func()) {
	modes, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		c.printError(fmt.Errorf("the terminal cannot be made raw: %w", err))
		return func() {}
	}
	return func() {
		_ = term.Restore(unix.Stdin, modes) // It fails only on a terminal that has hung up.
	}
}

// standardInput lets an srun in the background of a terminal run on, where a plain read would stop it with SIGTTIN.
func standardInput() io.Reader {
	isTerminal := term.IsTerminal(unix.Stdin)
	if isTerminal {
		signal.Ignore(unix.SIGTTIN) // A read in the background then fails with EIO.
	}
	return stdinReader{wasTerminal: isTerminal}
}

// stdinReader reads the standard input. It waits while srun is in the background, and takes an input that can never
// be read for an empty one.
type stdinReader struct {
	wasTerminal bool
}

func (r stdinReader) Read(buffer []byte) (int, error) {
	for {
		n, err := os.Stdin.Read(buffer)
		switch {
		case errors.Is(err, unix.EBADF): // nohup leaves the input open for writing only.
			return n, io.EOF
		case !r.wasTerminal || !errors.Is(err, unix.EIO):
			return n, err
		case !term.IsTerminal(unix.Stdin): // The terminal has hung up.
			return n, io.EOF
		}
		time.Sleep(foregroundPollInterval)
	}
}

// saveTerminal returns a function that puts the terminal back as it is now, which a shell that is killed cannot do.
// It returns false unless this process is in the foreground of a terminal.
func saveTerminal() (restore func(), ok bool) {
	ownGroup, errGroup := foregroundGroup()
	modes, errModes := term.GetState(unix.Stdin)
	if errGroup != nil || errModes != nil || ownGroup != unix.Getpgrp() {
		return nil, false
	}
	restore = func() {
		group, err := foregroundGroup()
		if err != nil {
			return
		}
		if group != ownGroup && groupExists(group) { // That group has the terminal by right, as after Ctrl-Z and bg.
			return
		}
		signal.Ignore(unix.SIGTTOU) // A process in the background may then take the terminal.
		// Both calls fail only on a terminal that has hung up.
		_ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCSPGRP, ownGroup)
		_ = term.Restore(unix.Stdin, modes)
	}
	return restore, true
}

// foregroundGroup is the process group that has the terminal of the standard input.
func foregroundGroup() (int, error) {
	group, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return int(group), err
}

func groupExists(group int) bool { return unix.Kill(-group, 0) == nil }
