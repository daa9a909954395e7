// Package spawn starts processes with their cgroups, ids, limits and umask in
// place before their first instruction, and reaps every child of the caller.
//
// os/exec cannot do this. It sets no ulimit or umask, cannot enter a v1 cgroup,
// and stalls the garbage collector, and so the whole program, while a child
// waits on a frozen cgroup or a hung file system. Here the parent writes out a
// list of system calls, and a few lines of assembly make them in the child.
//
// A program that uses this package must start no child in any other way.
package spawn

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Command is a process to start. It becomes the leader of a new session, with
// every signal at its default.
type Command struct {
	// Paths are tried in turn, as the new user and from Dir, until one runs.
	Paths     []string
	Argv, Env []string
	Dir       string
	Streams   [3]*os.File
	Terminal  bool // Streams[0] becomes the controlling terminal.

	User    *syscall.Credential // Nil keeps the caller's ids.
	Umask   uint32
	Rlimits map[int]unix.Rlimit
	Threads []int // The CPU affinity. Empty is all that its cpuset allows.

	// Cgroup is the directory of a v2 cgroup to be born in. Where the kernel
	// cannot do that, or without one, the child writes 0 to each of Join.
	Cgroup *os.File
	Join   []*os.File
}

// OwnPID stands for the id of the new process, at the end of one entry of Env. No real value holds a NUL.
const OwnPID = "\x00pid"

// Stage is what a child was doing when it failed.
type Stage string

// The stages that are the user's to put right. Any other is the node's.
const (
	Chdir Stage = "chdir"
	Exec  Stage = "exec"
)

// Error is a child's failure before its program ran.
type Error struct {
	Stage Stage
	Path  string // Of the program, if one of Paths exists.
	Errno syscall.Errno
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Stage, e.Errno) }
func (e *Error) Unwrap() error { return e.Errno }

// call is one system call for the child to make. The assembly knows this layout.
type call struct {
	number  uintptr
	args    [4]uintptr
	mayFail uintptr
	result  uintptr
}

// cloneAndCall makes the clone call given, which must suspend the caller and
// share its memory. The child uses no stack: it makes the calls in turn, and
// exits with 127 at the first that fails and may not.
func cloneAndCall(number, a1, a2, a3 uintptr, calls *call) (result uintptr)

func errnoOf(result uintptr) syscall.Errno {
	if negated := -result; negated < 4096 {
		return syscall.Errno(negated)
	}
	return 0
}

// noClone3 is set once the kernel, or a container's filter, has refused to start a process in a cgroup.
var noClone3 atomic.Bool

// Start returns once the program runs. It blocks only its own goroutine, for as
// long as the file system does or until the child is killed.
func Start(c *Command) (*Process, error) {
	if c.Cgroup != nil && !noClone3.Load() {
		p, err := start(c, true)
		var failure *Error
		if !errors.As(err, &failure) || failure.Stage != cloning || failure.Errno != unix.ENOSYS && failure.Errno != unix.E2BIG && failure.Errno != unix.EPERM {
			return p, err
		}
		noClone3.Store(true)
	}
	return start(c, false)
}

const cloning Stage = "fork"

func start(c *Command, bornInCgroup bool) (*Process, error) {
	var s script
	defer s.pins.Unpin()
	if err := s.write(c, bornInCgroup); err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{})}
	const flags = unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_PARENT_SETTID
	pid := pin(&s, &p.pid)
	number, a1, a2, a3 := uintptr(unix.SYS_CLONE), uintptr(flags|unix.SIGCHLD), uintptr(0), pid
	if bornInCgroup {
		args := &[11]uint64{0: flags | unix.CLONE_INTO_CGROUP, 3: uint64(pid), 4: uint64(unix.SIGCHLD), 10: uint64(c.Cgroup.Fd())} // struct clone_args
		number, a1, a2, a3 = unix.SYS_CLONE3, pin(&s, args), unsafe.Sizeof(*args), 0
	}
	children.expect(p)
	result, err := withSignalsBlocked(func() uintptr { return cloneAndCall(number, a1, a2, a3, &s.calls[0]) })
	children.born(p)
	runtime.KeepAlive(c)
	if err != nil {
		return nil, err
	}
	if errno := errnoOf(result); errno != 0 {
		return nil, &Error{Stage: cloning, Errno: errno}
	}
	if failure := s.failure(c.Paths); failure != nil {
		<-p.done
		return nil, failure
	}
	return p, nil
}

// withSignalsBlocked keeps Go's handlers from running in a child, which shares their memory.
func withSignalsBlocked(f func() uintptr) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	all.Val[0] = ^uint64(0)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, err
	}
	result := f()
	return result, unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}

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
	at, addresses := pin(s, &data[0]), make([]uintptr, len(all)+1)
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
	link, here := addresses[at], unix.AT_FDCWD
	addresses[at] = pin(s, &entry[0])
	s.add("", unix.SYS_READLINKAT, uintptr(here), link, addresses[at]+uintptr(len(start)), digits)
	return addresses, nil
}

func (s *script) write(c *Command, bornInCgroup bool) error {
	const signals, signalSetSize, maxThreads = 64, 8, 8192
	s.calls, s.stages = make([]call, 0, 128), make([]Stage, 0, 128)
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
	for fd, f := range c.Streams {
		s.add("dup", unix.SYS_DUP3, f.Fd(), uintptr(fd), 0)
	}
	// Exec would close them too, but a child that hangs before it must not hold the caller's locks.
	s.add("", unix.SYS_CLOSE_RANGE, 3, 1<<32-1, 0)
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
	argvAt, envAt := pin(s, &argv[0]), pin(s, &env[0])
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
			worst.Errno, worst.Path = errno, path
		}
	}
	return worst
}
