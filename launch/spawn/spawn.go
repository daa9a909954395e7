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
// share its memory. The child uses no stack: it makes the calls in turn, repeats one that
// was interrupted, and exits with 127 at the first that fails and may not.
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
	h, err := offer(c.Streams)
	if err != nil {
		return nil, err
	}
	defer h.withdraw()
	if err := s.write(c, bornInCgroup, h); err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{})}
	flags := uint64(unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_PARENT_SETTID)
	if h != 0 {
		flags |= unix.CLONE_FILES
	}
	pid := pin(&s, &p.pid)
	number := uintptr(unix.SYS_CLONE)
	a1 := uintptr(flags) | uintptr(unix.SIGCHLD)
	a2 := uintptr(0)
	a3 := pid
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
