package launch

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
)

// privileged reports whether this process can take on other users' ids. Root of
// a user namespace that maps one id cannot.
var privileged = sync.OnceValue(func() bool {
	mapping, _ := os.ReadFile("/proc/self/uid_map") // Absent where the kernel has no such namespaces.
	ranges := strings.Fields(string(mapping))
	return os.Getuid() == 0 && (len(ranges) != 3 || ranges[2] != "1")
})

func ownerOf(info os.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

func checkUser(user job.User) error {
	if !privileged() && int(user.UID) != os.Getuid() {
		return fmt.Errorf("the daemon runs without root, as uid %d, so it cannot act for uid %d", os.Getuid(), user.UID)
	}
	return nil
}

// asUser runs f on a thread with the user's effective ids and groups, and so with no capabilities.
func asUser(user job.User, f func() error) error {
	if err := checkUser(user); err != nil {
		return err
	}
	if !privileged() {
		return f()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	groups, err := unix.Getgroups()
	if err != nil {
		return err
	}
	gid := unix.Getegid()
	defer func() {
		if err := errors.Join(setEffective(unix.SYS_SETRESUID, 0), setEffective(unix.SYS_SETRESGID, gid), unix.Setgroups(groups)); err != nil {
			panic(fmt.Errorf("a thread cannot return to root: %w", err))
		}
	}()
	theirs := make([]int, len(user.Groups))
	for i, group := range user.Groups {
		theirs[i] = int(group)
	}
	err = errors.Join(unix.Setgroups(theirs), setEffective(unix.SYS_SETRESGID, int(user.GID)), setEffective(unix.SYS_SETRESUID, int(user.UID)))
	if err != nil {
		return fmt.Errorf("taking on the ids of uid %d: %w", user.UID, err)
	}
	return f()
}

// setEffective changes the calling thread alone, unlike the library's calls.
func setEffective(call uintptr, id int) error {
	const keep = ^uintptr(0)
	if _, _, errno := unix.RawSyscall(call, keep, uintptr(id), keep); errno != 0 {
		return errno
	}
	return nil
}

// hasThreadUmask reports whether a thread may have a umask of its own, which a container can forbid.
var hasThreadUmask = sync.OnceValue(func() bool { return unix.Unshare(unix.CLONE_FS) == nil })

// withUmask runs f under a umask, where a thread can have one. Otherwise maskMode has to stand in for it:
// a lock on the process's umask would have every job wait for the file system of one.
func withUmask(umask uint32, f func() error) error {
	if !hasThreadUmask() {
		return f()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	defer unix.Umask(unix.Umask(int(umask)))
	return f()
}

// maskMode is the mode to ask for under withUmask. It is left to the kernel if possible, which heeds default ACLs.
func maskMode(mode, umask uint32) uint32 {
	if hasThreadUmask() {
		return mode
	}
	return mode &^ umask
}

// OpenAs opens a regular file for reading, with the user's rights alone. It
// blocks for as long as the file system does.
func OpenAs(user job.User, path string) (f *os.File, err error) {
	err = asUser(user, func() error {
		f, err = openPlainly(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
			return errors.Join(fmt.Errorf("%s is not a regular file", path), err, f.Close())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// openPlainly refuses links such as /proc/self/fd/7, which here would lead to
// this process's files and not the user's. The file is left in blocking mode.
func openPlainly(path string, flag int, mode uint32) (*os.File, error) {
	fd, err := openDescriptor(path, flag, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

func openDescriptor(path string, flag int, mode uint32) (fd int, err error) {
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC | unix.O_NOCTTY), Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if flag&os.O_CREATE != 0 {
		how.Mode = uint64(mode)
	}
	err = eintr.Retry(func() (err error) {
		fd, err = unix.Openat2(unix.AT_FDCWD, path, &how)
		if errors.Is(err, unix.ENOSYS) { // Before Linux 5.6.
			fd, err = unix.Open(path, int(how.Flags), uint32(how.Mode))
		}
		return err
	})
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}
