package spawn

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command describes a process to start. It becomes the leader of a new session, with every signal at its default.
type Command struct {
	// Paths are the places where the program may be. They are tried in turn, as User and from Dir, until one runs.
	Paths     []string
	Argv, Env []string
	Dir       string
	// Streams become its standard input, output and error.
	Streams [3]*os.File
	// Terminal makes its standard input its controlling terminal.
	Terminal bool

	// User has its ids. With nil it keeps those of the caller.
	User  *syscall.Credential
	Umask uint32
	// Rlimits has its ulimits, by resource. It inherits the others.
	Rlimits map[int]unix.Rlimit
	// Threads are the hardware threads that it may run on. With none, it may use all of its cpuset.
	Threads []int

	// Container, unless it is zero, is a process of User's whose user namespace, mounts and root it takes on.
	// Dir and Paths are then looked up in there.
	Container int

	// Cgroup is the directory of a v2 cgroup for the kernel to create the process in. It may be nil.
	Cgroup *os.File
	// Join has the files by which the process joins its cgroups itself, if it has no Cgroup or the kernel cannot use
	// that. It writes "0" to each.
	Join []*os.File
}

// OwnPID may end one element of Env, and is replaced by the id of the new process. No real value contains a NUL.
const OwnPID = "\x00pid"

// Stage says what a child was doing when it failed, in the words of an error message.
type Stage string

// A failure at one of these stages is for the user to put right. At any other, it is the fault of the node.
const (
	Enter Stage = "entering its container"
	Chdir Stage = "chdir"
	Exec  Stage = "exec"
)

// cloneStage is the creation of the child itself.
const cloneStage Stage = "fork"

// Error is the failure of a child before its program ran.
type Error struct {
	Stage Stage
	Path  string // If one of the command's Paths exists but could not be run, this is it.
	Errno syscall.Errno
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Stage, e.Errno) }
func (e *Error) Unwrap() error { return e.Errno }

// cannotCloneIntoCgroup is set once the kernel, or a container's filter, has refused to create a process in a cgroup.
var cannotCloneIntoCgroup atomic.Bool

// Start returns once the program runs. If the child hangs on the way, Start blocks only its own goroutine, for as long
// as the file system does or until the child is killed.
func Start(command *Command) (*Process, error) {
	if command.Cgroup != nil && !cannotCloneIntoCgroup.Load() {
		process, err := start(command, command.Cgroup)
		if !isUnsupportedClone(err) {
			return process, err
		}
		cannotCloneIntoCgroup.Store(true)
	}
	return start(command, nil)
}

// isUnsupportedClone recognises a kernel without clone3 (ENOSYS), one whose clone3 takes no cgroup (E2BIG), and a
// seccomp filter that forbids it (ENOSYS or EPERM).
func isUnsupportedClone(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Stage != cloneStage {
		return false
	}
	return failure.Errno == unix.ENOSYS || failure.Errno == unix.E2BIG || failure.Errno == unix.EPERM
}

// start makes one attempt. The kernel creates the child in intoCgroup, or if that is nil the child uses command.Join.
func start(command *Command, intoCgroup *os.File) (*Process, error) {
	socket, err := takeStreamSocket(command.Streams)
	if err != nil {
		return nil, err
	}
	defer socket.release()

	var calls syscallList
	defer calls.pins.Unpin()
	if intoCgroup == nil {
		calls.joinCgroups(command.Join)
	}
	if err := calls.setUpAndExec(command, socket); err != nil {
		return nil, err
	}

	process := &Process{exited: make(chan struct{})}
	children.beforeClone(process)
	err = cloneChild(&calls, &process.pid, intoCgroup, socket != noStreamSocket)
	children.afterClone(process)
	runtime.KeepAlive(command) // The calls have only the numbers of its files, which must stay open.
	if err != nil {
		return nil, err
	}
	if failure := calls.findFailure(command.Paths); failure != nil {
		<-process.exited
		return nil, failure
	}
	return process, nil
}
