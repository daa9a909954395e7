package spawn

import (
	"math"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cloneAndCall is written in assembly. It makes the system call with this number and these arguments, which must be a
// clone that shares the caller's memory and suspends the caller, and returns its raw result.
//
// The child uses no stack. It makes the calls in turn, from first on, and repeats any that a signal interrupts.
// It exits with failureStatus at the first call that fails and may not.
func cloneAndCall(number, arg1, arg2, arg3 uintptr, first *childCall) (result uintptr)

// cloneArgs is the kernel's struct clone_args, as clone(2) describes it.
type cloneArgs struct {
	flags      uint64
	_          [2]uint64 // These are pidfd and child_tid.
	parentTID  uint64
	exitSignal uint64
	_          [5]uint64 // These are stack, stack_size, tls, set_tid and set_tid_size.
	cgroup     uint64
}

// cloneChild creates a child that makes the calls, and returns when that has run its program or has exited.
// The kernel stores the child's id in pid before the child runs. intoCgroup may be nil.
func cloneChild(calls *syscallList, pid *int32, intoCgroup *os.File, shareDescriptors bool) error {
	flags := uintptr(unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_PARENT_SETTID)
	if shareDescriptors {
		flags |= unix.CLONE_FILES
	}
	pidAddress := pin(calls, pid)
	first := &calls.calls[0]
	calls.pins.Pin(first)

	clone := func() uintptr {
		const sameStack = 0
		return cloneAndCall(unix.SYS_CLONE, flags|uintptr(unix.SIGCHLD), sameStack, pidAddress, first)
	}
	if intoCgroup != nil { // Only clone3 takes a cgroup.
		args := &cloneArgs{
			flags:      uint64(flags) | unix.CLONE_INTO_CGROUP,
			parentTID:  uint64(pidAddress),
			exitSignal: uint64(unix.SIGCHLD),
			cgroup:     uint64(intoCgroup.Fd()),
		}
		argsAddress := pin(calls, args)
		clone = func() uintptr { return cloneAndCall(unix.SYS_CLONE3, argsAddress, unsafe.Sizeof(*args), 0, first) }
	}

	result, err := withSignalsBlocked(clone)
	if err != nil {
		return err
	}
	if errno := errnoOf(result); errno != 0 {
		return &Error{Stage: cloneStage, Errno: errno}
	}
	return nil
}

// withSignalsBlocked keeps Go's signal handlers from running in a child, which shares their memory.
// The child inherits the mask, and clears it once it has reset the handlers.
func withSignalsBlocked(clone func() uintptr) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, previous unix.Sigset_t
	all.Val[0] = math.MaxUint64
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &previous); err != nil {
		return 0, err
	}
	result := clone()
	return result, unix.PthreadSigmask(unix.SIG_SETMASK, &previous, nil)
}
