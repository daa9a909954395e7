package stepio

// With srun --pty, rank 0 gets a pseudo-terminal for all three streams. The server keeps the master side: it writes
// srun's input to that, and sends srun what it reads there as stdout.

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// openTerminal gives a task a terminal. It is opened as the user, who thereby owns it.
func (s *Server) openTerminal(localID int) (TaskSetup, error) {
	master, err := s.config.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NONBLOCK)
	if err != nil {
		return TaskSetup{}, fmt.Errorf("making a terminal: %w", err)
	}
	slave, err := s.connectTerminal(localID, master)
	if err != nil {
		return TaskSetup{}, fmt.Errorf("making a terminal: %w", errors.Join(err, master.Close()))
	}
	return TaskSetup{Stdin: slave, Stdout: slave, Stderr: slave, Terminal: true}, nil
}

// connectTerminal joins the master side of a new terminal to srun, and returns the side for the task.
func (s *Server) connectTerminal(localID int, master *os.File) (*os.File, error) {
	var slave *os.File
	err := withDescriptor(master, func(fd int) (err error) {
		slave, err = openSlave(fd)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.addTaskEnd(localID, slave)

	s.mu.Lock()
	s.terminal = master
	s.tasks[localID].input = master
	err = setTerminalSize(master, *s.terminalSize)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return slave, s.startCopying(localID, master, s.sinkToSrun(localID, stdout))
}

// openSlave unlocks a new terminal, sets it up, and opens its slave side.
func openSlave(masterFD int) (*os.File, error) {
	if err := unix.IoctlSetPointerInt(masterFD, unix.TIOCSPTLCK, 0); err != nil {
		return nil, err
	}
	if err := enableUTF8(masterFD); err != nil {
		return nil, err
	}
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	slaveFD, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(masterFD), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(slaveFD, "terminal"), nil
}

// enableUTF8 makes Backspace erase a whole character, and not just its last byte.
func enableUTF8(fd int) error {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(fd, unix.TCSETS, modes)
}

// resizeTerminal also keeps the size, for a terminal that has yet to be opened.
func (s *Server) resizeTerminal(size job.Terminal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terminalSize = &size
	if s.terminal != nil {
		_ = setTerminalSize(s.terminal, size) // This fails once the terminal is closed.
	}
}

func setTerminalSize(master *os.File, size job.Terminal) error {
	return withDescriptor(master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}
