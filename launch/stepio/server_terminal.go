package stepio

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// openTerminal gives a task a terminal. It is opened as the user, who thereby owns it.
func (s *Step) openTerminal(local int) (Task, error) {
	master, err := s.config.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NONBLOCK)
	if err != nil {
		return Task{}, fmt.Errorf("making a terminal: %w", err)
	}
	var slave *os.File
	err = control(master, func(fd int) error {
		if err := errors.Join(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), useUTF8(fd)); err != nil {
			return err
		}
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
		if errno != 0 {
			return errno
		}
		slave = os.NewFile(peer, "terminal")
		s.lend(local, slave)
		return nil
	})
	if err == nil {
		s.mu.Lock()
		s.terminal = master
		s.tasks[local].input = master
		err = control(master, func(fd int) error { return setSize(fd, *s.size) })
		s.mu.Unlock()
	}
	if err == nil {
		err = s.startPump(local, master, s.toSrun(local, stdout))
	}
	if err != nil {
		return Task{}, fmt.Errorf("making a terminal: %w", errors.Join(err, master.Close()))
	}
	return Task{Stdin: slave, Stdout: slave, Stderr: slave, Terminal: true}, nil
}

func (s *Step) resize(size job.Terminal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = &size
	if s.terminal != nil {
		_ = control(s.terminal, func(fd int) error { return setSize(fd, size) }) // It fails once the terminal is closed.
	}
}

func setSize(fd int, size job.Terminal) error {
	return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
}

// useUTF8 makes Backspace erase a whole character.
func useUTF8(fd int) error {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(fd, unix.TCSETS, modes)
}
