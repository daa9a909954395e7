package spawn

// This file lists the system calls that turn a new child into the process that a Command describes, and afterwards
// reads their results. It all runs in the parent.

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// failureStatus is the exit status of a child that could not run its program. The assembly uses it too.
	failureStatus = 127
	// defaultTimerSlack is the kernel's default, in nanoseconds.
	defaultTimerSlack = 50_000
	// maxThreads is the most hardware threads that Linux can be built for.
	maxThreads = 8192
	// lastFD is the highest descriptor that close_range accepts.
	lastFD = math.MaxUint32
)

// joinCgroups must come before setUpAndExec, which closes the caller's files.
func (l *syscallList) joinCgroups(files []*os.File) {
	self := l.cString("0")
	for _, file := range files {
		l.add("entering its cgroup", unix.SYS_WRITE, file.Fd(), self, 1)
	}
}

// setUpAndExec adds all other calls. Those that need privileges come before the change of user, and those that touch
// the user's files come after it.
func (l *syscallList) setUpAndExec(command *Command, socket streamSocket) error {
	if containsNUL(command) {
		return &Error{Stage: Exec, Errno: unix.EINVAL}
	}
	env := l.environment(command.Env)
	l.add("setsid", unix.SYS_SETSID)
	if socket != noStreamSocket {
		l.receiveStreams(socket)
	} else {
		l.copyStreams(command.Streams)
	}
	if command.Terminal {
		l.add("taking the terminal", unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 0)
	}
	l.setAffinity(command.Threads)
	for resource, limit := range command.Rlimits {
		l.add("setting a ulimit", unix.SYS_PRLIMIT64, 0, uintptr(resource), pin(l, &limit), 0)
	}
	l.addOptional(unix.SYS_UMASK, uintptr(command.Umask))
	// Some of the caller's threads have a wide timer slack, which would make each short sleep last a millisecond.
	l.addOptional(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, defaultTimerSlack)
	if command.User != nil {
		l.becomeUser(command.User)
	}
	if command.Container != 0 {
		l.enterContainer(command.Container)
	}
	l.resetSignals()
	l.add(Chdir, unix.SYS_CHDIR, l.cString(command.Dir))
	l.execFirstThatRuns(command.Paths, l.cStrings(command.Argv), env)
	return nil
}

// containsNUL reports whether any text of a command would be cut short as a C string.
func containsNUL(command *Command) bool {
	hasNUL := func(text string) bool { return strings.IndexByte(text, 0) >= 0 }
	withPID := indexOfOwnPID(command.Env)
	for i, variable := range command.Env {
		if i != withPID && hasNUL(variable) {
			return true
		}
	}
	if slices.ContainsFunc(command.Argv, hasNUL) || slices.ContainsFunc(command.Paths, hasNUL) {
		return true
	}
	return hasNUL(command.Dir)
}

func indexOfOwnPID(env []string) int {
	return slices.IndexFunc(env, func(variable string) bool { return strings.HasSuffix(variable, OwnPID) })
}

// environment returns the addresses of the variables, and adds a call that fills in OwnPID.
// The child cannot format a number, so it reads its id as the target of the symbolic link /proc/self.
func (l *syscallList) environment(env []string) []uintptr {
	addresses := l.cStrings(env)
	withPID := indexOfOwnPID(env)
	if withPID < 0 {
		return addresses
	}
	const maxDigits = 10
	prefix := strings.TrimSuffix(env[withPID], OwnPID)
	addresses[withPID] = l.cString(prefix + strings.Repeat("\x00", maxDigits))
	digitsAddress := addresses[withPID] + uintptr(len(prefix))
	l.addOptional(unix.SYS_READLINKAT, workingDir(), l.cString("/proc/self"), digitsAddress, maxDigits)
	return addresses
}

// copyStreams serves a child that has a copy of all the caller's descriptors. See isolate.go for the other kind.
func (l *syscallList) copyStreams(streams [3]*os.File) {
	for fd, stream := range streams {
		l.add("dup", unix.SYS_DUP3, stream.Fd(), uintptr(fd), 0)
	}
	// execve would close the rest too, but a child that hangs before it must not keep the caller's locks.
	l.addOptional(unix.SYS_CLOSE_RANGE, uintptr(len(streams)), lastFD, 0)
}

// setAffinity with no threads allows all, since the child might otherwise inherit a narrower affinity than its cpuset.
func (l *syscallList) setAffinity(threads []int) {
	const wordBits = 64
	mask := new([maxThreads / wordBits]uint64)
	for _, thread := range threads {
		word := thread % maxThreads / wordBits
		mask[word] |= 1 << (thread % wordBits)
	}
	if len(threads) == 0 {
		for word := range mask {
			mask[word] = math.MaxUint64
		}
	}
	l.add("setting its CPU affinity", unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(*mask), pin(l, mask))
}

func (l *syscallList) becomeUser(user *syscall.Credential) {
	groups := make([]uint32, len(user.Groups)+1) // The spare element gives even an empty list an address.
	copy(groups, user.Groups)
	l.add("setgroups", unix.SYS_SETGROUPS, uintptr(len(user.Groups)), pin(l, &groups[0]))
	l.add("setgid", unix.SYS_SETGID, uintptr(user.Gid))
	l.add("setuid", unix.SYS_SETUID, uintptr(user.Uid))
}

// enterContainer must come after the change of user, so that the kernel admits the child only to what is its user's.
func (l *syscallList) enterContainer(pid int) {
	// A new descriptor is the lowest that is free, and the child needs none but its streams any more.
	const (
		userFD = 3 + iota
		mountsFD
		rootFD
	)
	open := func(fd uintptr, name string) {
		l.addOptional(unix.SYS_CLOSE, fd)
		path := l.cString(fmt.Sprintf("/proc/%d/%s", pid, name))
		l.add(Enter, unix.SYS_OPENAT, workingDir(), path, unix.O_RDONLY|unix.O_CLOEXEC)
	}
	open(userFD, "ns/user")
	l.add(Enter, unix.SYS_SETNS, userFD, unix.CLONE_NEWUSER)
	open(mountsFD, "ns/mnt")
	open(rootFD, "root") // A root that FUSE serves answers only within that user namespace.
	l.add(Enter, unix.SYS_SETNS, mountsFD, unix.CLONE_NEWNS)
	// Where a runtime could not replace the root of the mounts, the node's own is still there.
	l.add(Enter, unix.SYS_FCHDIR, rootFD)
	l.add(Enter, unix.SYS_CHROOT, l.cString("."))
}

// resetSignals gives every signal its default action, and only then unblocks them all.
func (l *syscallList) resetSignals() {
	const lastSignal = 64
	const signalSetSize = 8
	// The same zeros serve as a struct sigaction with the default action, and as an empty set of signals.
	zeros := pin(l, new([4]uint64))
	for signal := uintptr(1); signal <= lastSignal; signal++ {
		l.addOptional(unix.SYS_RT_SIGACTION, signal, zeros, 0, signalSetSize) // This fails for KILL and STOP.
	}
	l.add("unblocking signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, zeros, 0, signalSetSize)
}

// execFirstThatRuns adds an execve for each path, then a check of each path for findExecFailure, and then an exit.
// The child gets beyond an execve only if that fails.
func (l *syscallList) execFirstThatRuns(paths []string, argv, env []uintptr) {
	pathAddresses := l.cStrings(paths)[:len(paths)]
	argvAddress := pin(l, &argv[0])
	envAddress := pin(l, &env[0])
	l.firstExec = len(l.calls)
	for _, path := range pathAddresses {
		l.addOptional(unix.SYS_EXECVE, path, argvAddress, envAddress)
	}
	for _, path := range pathAddresses {
		l.addOptional(unix.SYS_FACCESSAT, workingDir(), path, unix.F_OK)
	}
	l.addOptional(unix.SYS_EXIT_GROUP, failureStatus)
}

// findFailure reads the results that the child left, and returns nil if its program runs.
// A child that was killed on the way counts as started, and its exit then tells of the signal.
func (l *syscallList) findFailure(paths []string) *Error {
	for i, call := range l.calls {
		errno := errnoOf(call.result)
		if errno != 0 && call.mayFail == 0 {
			return &Error{Stage: l.stages[i], Errno: errno}
		}
	}
	return l.findExecFailure(paths)
}

// findExecFailure picks the failure that tells the user most: any other error before "permission denied", and that
// before "not found". Among equals it picks the earliest path.
func (l *syscallList) findExecFailure(paths []string) *Error {
	execs := l.calls[l.firstExec:]
	checks := execs[len(paths):]
	failure := &Error{Stage: Exec, Errno: unix.ENOENT}
	for i, path := range paths {
		errno := errnoOf(execs[i].result)
		if errno == 0 {
			return nil
		}
		// execve gives EACCES for a file that may not be run, but also for a directory that may not be searched.
		// Such a directory on the PATH says nothing about the program.
		inClosedDir := errno == unix.EACCES && len(paths) > 1 && errnoOf(checks[i].result) != 0
		if errno == unix.ENOENT || errno == unix.ENOTDIR || inClosedDir {
			continue
		}
		saysMore := failure.Errno == unix.EACCES && errno != unix.EACCES
		if failure.Path == "" || saysMore {
			failure.Errno = errno
			failure.Path = path
		}
	}
	return failure
}
