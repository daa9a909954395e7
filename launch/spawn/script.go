package spawn

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// usualTimerSlack is the kernel's default, in nanoseconds.
const usualTimerSlack = 50_000

// script is a child's calls, and what they point to.
type script struct {
	calls  []call
	stages []Stage // Of each call; empty for those that may fail.
	pins   runtime.Pinner
}

func pin[T any](s *script, p *T) uintptr {
	s.pins.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

func (s *script) add(stage Stage, number uintptr, args ...uintptr) {
	c := call{number: number}
	copy(c.args[:], args)
	if stage == "" {
		c.mayFail = 1
	}
	s.calls, s.stages = append(s.calls, c), append(s.stages, stage)
}

// texts lays strings out as C wants them, and returns their addresses followed by a zero.
func (s *script) texts(all []string) ([]uintptr, error) {
	data := append([]byte(strings.Join(all, "\x00")), 0)
	at := pin(s, &data[0])
	addresses := make([]uintptr, len(all)+1)
	for i, text := range all {
		if strings.IndexByte(text, 0) >= 0 {
			return nil, &Error{Stage: Exec, Errno: unix.EINVAL}
		}
		addresses[i] = at
		at += uintptr(len(text)) + 1
	}
	return addresses, nil
}

// environment is texts with OwnPID filled in. The child cannot format a number, so it reads its id from a link's name.
func (s *script) environment(entries []string) ([]uintptr, error) {
	const digits = 10
	at := slices.IndexFunc(entries, func(entry string) bool { return strings.HasSuffix(entry, OwnPID) })
	if at < 0 {
		return s.texts(entries)
	}
	start := strings.TrimSuffix(entries[at], OwnPID)
	addresses, err := s.texts(slices.Replace(slices.Clone(entries), at, at+1, "/proc/self"))
	if err != nil {
		return nil, err
	}
	entry := append([]byte(start), make([]byte, digits+1)...)
	link := addresses[at]
	here := unix.AT_FDCWD
	addresses[at] = pin(s, &entry[0])
	s.add("", unix.SYS_READLINKAT, uintptr(here), link, addresses[at]+uintptr(len(start)), digits)
	return addresses, nil
}

func (s *script) write(c *Command, bornInCgroup bool, h handoff) error {
	const signals, signalSetSize, maxThreads = 64, 8, 8192
	s.calls = make([]call, 0, 128)
	s.stages = make([]Stage, 0, 128)
	argv, err1 := s.texts(c.Argv)
	env, err2 := s.environment(c.Env)
	paths, err3 := s.texts(c.Paths)
	words, err4 := s.texts([]string{c.Dir, "0"})
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	if !bornInCgroup {
		for _, f := range c.Join {
			s.add("entering its cgroup", unix.SYS_WRITE, f.Fd(), words[1], 1)
		}
	}
	s.add("setsid", unix.SYS_SETSID)
	if h != 0 {
		s.receiveStreams(h)
	} else {
		s.copyStreams(c.Streams)
	}
	if c.Terminal {
		s.add("taking the terminal", unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 0)
	}

	mask := new([maxThreads / 64]uint64)
	for _, thread := range c.Threads {
		mask[thread%maxThreads/64] |= 1 << (thread % 64)
	}
	if len(c.Threads) == 0 {
		for i := range mask {
			mask[i] = ^uint64(0)
		}
	}
	s.add("setting its CPU affinity", unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(*mask), pin(s, mask))
	for resource, limit := range c.Rlimits {
		s.add("setting a ulimit", unix.SYS_PRLIMIT64, 0, uintptr(resource), pin(s, &limit), 0)
	}
	s.add("", unix.SYS_UMASK, uintptr(c.Umask))
	// Some of the caller's threads have lax timers, which would make each short sleep of a job last a millisecond.
	s.add("", unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, usualTimerSlack)
	if u := c.User; u != nil {
		groups := append([]uint32{u.Gid}, u.Groups...)
		s.add("setgroups", unix.SYS_SETGROUPS, uintptr(len(u.Groups)), pin(s, &groups[0])+unsafe.Sizeof(u.Gid))
		s.add("setgid", unix.SYS_SETGID, uintptr(u.Gid))
		s.add("setuid", unix.SYS_SETUID, uintptr(u.Uid))
	}

	zeros := pin(s, new([4]uint64)) // Both the default action and the empty set.
	for signal := range uintptr(signals) {
		s.add("", unix.SYS_RT_SIGACTION, signal+1, zeros, 0, signalSetSize)
	}
	s.add("unblocking signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeros, 0, signalSetSize)
	s.add(Chdir, unix.SYS_CHDIR, words[0])
	argvAt := pin(s, &argv[0])
	envAt := pin(s, &env[0])
	for i := range c.Paths {
		s.add("", unix.SYS_EXECVE, paths[i], argvAt, envAt)
	}
	// Exec gives EACCES both for a file that may not be run and for a directory that may not be searched.
	here := unix.AT_FDCWD
	for i := range c.Paths {
		s.add("", unix.SYS_FACCESSAT, uintptr(here), paths[i], unix.F_OK)
	}
	s.add("", unix.SYS_EXIT_GROUP, 127)
	pin(s, &s.calls[0])
	return nil
}

func (s *script) copyStreams(streams [3]*os.File) {
	for fd, f := range streams {
		s.add("dup", unix.SYS_DUP3, f.Fd(), uintptr(fd), 0)
	}
	// Exec would close them too, but a child that hangs before it must not hold the caller's locks.
	s.add("", unix.SYS_CLOSE_RANGE, 3, 1<<32-1, 0)
}

// failure reads the results that the child left. A child that was killed on the way counts as started.
func (s *script) failure(paths []string) *Error {
	for i, stage := range s.stages {
		if errno := errnoOf(s.calls[i].result); errno != 0 && stage != "" {
			return &Error{Stage: stage, Errno: errno}
		}
	}
	worst := &Error{Stage: Exec, Errno: unix.ENOENT}
	execs := s.calls[len(s.calls)-1-2*len(paths):]
	for i, path := range paths {
		switch errno := errnoOf(execs[i].result); {
		case errno == 0:
			return nil
		case errno == unix.EACCES && len(paths) > 1 && errnoOf(execs[len(paths)+i].result) != 0:
		case errno != unix.ENOENT && errno != unix.ENOTDIR && (worst.Path == "" || worst.Errno == unix.EACCES && errno != unix.EACCES):
			worst.Errno = errno
			worst.Path = path
		}
	}
	return worst
}
