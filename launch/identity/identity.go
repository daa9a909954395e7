// Package identity lets a process that runs as root use files with a user's rights and nothing more.
//
// [As] gives one thread the user's ids for the length of a call, and [AsWithUmask] gives it the user's umask too.
// No lock is shared between threads, so a call that hangs on one user's file system delays no other.
// Goroutines that the call starts do not have the user's ids, and calls must not be nested.
//
// A process without root can act only for its own user.
package identity

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// Privileged reports whether this process can take on other users' ids. Root of a user namespace that maps only
// one id cannot.
var Privileged = sync.OnceValue(func() bool {
	uidMap, _ := os.ReadFile("/proc/self/uid_map") // It is absent where the kernel has no such namespaces.
	fields := strings.Fields(string(uidMap))       // Each range is its two first ids and its length.
	mapsOneID := len(fields) == 3 && fields[2] == "1"
	return os.Getuid() == 0 && !mapsOneID
})

// Owner is the uid of a file's owner.
func Owner(info os.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// Check returns an error if this process cannot act for the user.
func Check(user job.User) error {
	if Privileged() || int(user.UID) == os.Getuid() {
		return nil
	}
	return fmt.Errorf("the daemon runs without root, as uid %d, so it cannot act for uid %d", os.Getuid(), user.UID)
}

// As calls f on a thread that has the user's effective ids and groups, and so no capabilities.
func As(user job.User, f func() error) error {
	if err := Check(user); err != nil {
		return err
	}
	if !Privileged() {
		return f()
	}
	own, err := ownGroups()
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer returnToRoot(own)
	if err := become(user); err != nil {
		return fmt.Errorf("taking on the ids of uid %d: %w", user.UID, err)
	}
	return f()
}

// groups is a thread's effective group and its supplementary ones.
type groups struct {
	gid           int
	supplementary []int
}

// ownGroups is what every thread has outside As.
var ownGroups = sync.OnceValues(func() (groups, error) {
	supplementary, err := unix.Getgroups()
	return groups{unix.Getegid(), supplementary}, err
})

// become changes the uid last, since the thread needs root to change its groups.
func become(user job.User) error {
	supplementary := make([]int, len(user.Groups))
	for i, group := range user.Groups {
		supplementary[i] = int(group)
	}
	if err := unix.Setgroups(supplementary); err != nil {
		return err
	}
	if err := setEffective(unix.SYS_SETRESGID, int(user.GID)); err != nil {
		return err
	}
	return setEffective(unix.SYS_SETRESUID, int(user.UID))
}

// returnToRoot panics if it fails, because other goroutines would go on to use the thread with the user's ids.
func returnToRoot(own groups) {
	errUID := setEffective(unix.SYS_SETRESUID, 0)
	errGID := setEffective(unix.SYS_SETRESGID, own.gid)
	errGroups := unix.Setgroups(own.supplementary)
	if err := errors.Join(errUID, errGID, errGroups); err != nil {
		panic(fmt.Errorf("a thread cannot return to root: %w", err))
	}
}

// setEffective calls setresuid or setresgid for the calling thread alone. The library's would change every thread.
func setEffective(call uintptr, id int) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, unchanged, uintptr(id), unchanged); errno != 0 {
		return errno
	}
	return nil
}
