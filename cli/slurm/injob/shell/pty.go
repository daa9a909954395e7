package shell

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"skerry/cli/slurm/injob/screen"
	"skerry/job"
)

const (
	readSize = 32 << 10
	// maxLastOutput is more than the kernel keeps for a terminal. Only a process that outlives the shell writes more.
	maxLastOutput = 256 << 10
)

// pseudoTerminal is the terminal of the shell. Both sides stay open until the process exits.
type pseudoTerminal struct {
	master *os.File // It is in non-blocking mode, so that a read can be ended.
	slave  *os.File
	raw    syscall.RawConn // This reaches the master's descriptor, and leaves its mode alone.
}

func openPseudoTerminal() (*pseudoTerminal, error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	modes.Iflag |= unix.IUTF8 // Backspace then erases a whole character, and not just its last byte.
	if err := unix.IoctlSetTermios(fd, unix.TCSETS, modes); err != nil {
		return nil, err
	}
	p := &pseudoTerminal{master: os.NewFile(uintptr(fd), "terminal"), slave: slave}
	p.raw, err = p.master.SyscallConn()
	if err != nil {
		return nil, err
	}
	p.resize(screen.DefaultSize)
	return p, nil
}

func (p *pseudoTerminal) withMaster(act func(fd int)) {
	_ = p.raw.Control(func(fd uintptr) { act(int(fd)) }) // It fails only for a file that is closed.
}

// resize has the kernel tell the program in the foreground, if the size is another than before.
func (p *pseudoTerminal) resize(size job.Terminal) {
	size = screen.Fit(size)
	p.withMaster(func(fd int) {
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

// foregroundGroup is the process group that has the terminal, or zero.
func (p *pseudoTerminal) foregroundGroup() (group int) {
	p.withMaster(func(fd int) {
		if found, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP); err == nil {
			group = int(found)
		}
	})
	return group
}

// readOutput passes what programs write to show, cut only between escape sequences. After stopReading it passes on
// what they had written by then, and returns.
func (p *pseudoTerminal) readOutput(show func([]byte)) {
	buffer := make([]byte, readSize)
	kept := 0
	passOn := func(added int) {
		filled := kept + added
		whole := screen.WholePart(buffer[:filled])
		show(buffer[:whole])
		kept = copy(buffer, buffer[whole:filled])
	}
	for {
		size, err := p.master.Read(buffer[kept:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return
		}
		passOn(size)
	}
	for total := 0; total < maxLastOutput; {
		size := 0
		p.withMaster(func(fd int) { size, _ = unix.Read(fd, buffer[kept:]) })
		if size <= 0 {
			break
		}
		passOn(size)
		total += size
	}
}

func (p *pseudoTerminal) stopReading() {
	_ = p.master.SetReadDeadline(time.Now()) // It fails only for a file that is closed.
}
