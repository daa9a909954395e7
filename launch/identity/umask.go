package identity

import (
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// hasThreadUmask reports whether a thread may have a umask of its own, which a container can forbid.
var hasThreadUmask = sync.OnceValue(func() bool { return unix.Unshare(unix.CLONE_FS) == nil })

// InitUmask sets the umask of the process. It must be called before AsWithUmask.
func InitUmask() {
	unix.Umask(0o022)
	if !hasThreadUmask() {
		unix.Umask(0) // Mode then takes off each user's own.
	}
}

// AsWithUmask is As for a function that makes files. Each mode that f asks for must come from Mode.
//
// Where a thread cannot have a umask of its own, it is not set at all: a lock on that of the process would have every
// job wait for the file system of one.
func AsWithUmask(user job.User, umask uint32, f func() error) error {
	if !hasThreadUmask() {
		return As(user, f)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	previous := unix.Umask(int(umask))
	defer unix.Umask(previous)
	return As(user, f)
}

// Mode is the mode to ask for under AsWithUmask. If it can, it leaves the umask to the kernel, which heeds
// default ACLs.
func Mode(mode, umask uint32) uint32 {
	if hasThreadUmask() {
		return mode
	}
	return mode &^ umask
}
