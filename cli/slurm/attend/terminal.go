package attend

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

// terminalSize is nil unless the standard input is a terminal.
func terminalSize() *job.Terminal {
	size, err := unix.IoctlGetWinsize(unix.Stdin, unix.TIOCGWINSZ)
	if err != nil {
		return nil
	}
	return &job.Terminal{Rows: size.Row, Columns: size.Col}
}

// makeRaw passes every key on to the step's terminal, and returns what undoes that.
func (a *attendant) makeRaw() (restore func()) {
	before, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		a.fail(fmt.Errorf("the terminal cannot be made raw: %w", err))
		return func() {}
	}
	return func() { _ = term.Restore(unix.Stdin, before) } // It fails only on a terminal that has hung up.
}

// standardInput lets an srun in the background of a terminal run on, where a plain read would stop it.
func standardInput() io.Reader {
	if !term.IsTerminal(unix.Stdin) {
		return ownInput{}
	}
	signal.Ignore(unix.SIGTTIN)
	return ownInput{terminal: true}
}

type ownInput struct{ terminal bool }

func (in ownInput) Read(p []byte) (int, error) {
	for {
		n, err := os.Stdin.Read(p)
		switch {
		case errors.Is(err, unix.EBADF): // nohup leaves it open for writing only.
			return n, io.EOF
		case !in.terminal || !errors.Is(err, unix.EIO):
			return n, err
		case !term.IsTerminal(unix.Stdin): // It has hung up.
			return n, io.EOF
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// keepTerminal returns what puts the terminal back as it is now, after a shell
// that was killed. It returns nil unless this process is in its foreground.
func keepTerminal() (restore func()) {
	group, errGroup := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	modes, errModes := term.GetState(unix.Stdin)
	if errGroup != nil || errModes != nil || int(group) != unix.Getpgrp() {
		return nil
	}
	return func() {
		// A group that lives on has it by right, as after Ctrl-Z and bg.
		now, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
		if err != nil || now != group && unix.Kill(-int(now), 0) == nil {
			return
		}
		signal.Ignore(unix.SIGTTOU)
		// Both fail only on a terminal that has hung up.
		_ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCSPGRP, int(group))
		_ = term.Restore(unix.Stdin, modes)
	}
}
