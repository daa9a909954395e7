package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// privileged reports whether this process can take on other users' ids. Root of
// a user namespace that maps one id cannot.
var privileged = sync.OnceValue(func() bool {
	mapping, _ := os.ReadFile("/proc/self/uid_map") // Absent where the kernel has no such namespaces.
	ranges := strings.Fields(string(mapping))
	return os.Getuid() == 0 && (len(ranges) != 3 || ranges[2] != "1")
})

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

// sharedUmask guards the process's umask where a container forbids a thread one of its own.
var sharedUmask sync.Mutex

func withUmask(umask uint32, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Unshare(unix.CLONE_FS) != nil {
		sharedUmask.Lock()
		defer sharedUmask.Unlock()
	}
	defer unix.Umask(unix.Umask(int(umask)))
	return f()
}

// OpenAs opens a regular file for reading, with the user's rights alone. It
// blocks for as long as the file system does.
func OpenAs(user job.User, path string) (f *os.File, err error) {
	err = asUser(user, func() error {
		if f, err = openPlainly(path, os.O_RDONLY|unix.O_NONBLOCK); err != nil {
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

// openMakingDirs is openPlainly, with the missing directories of a new file made first.
func openMakingDirs(path string, flag int) (*os.File, error) {
	f, err := openPlainly(path, flag)
	if errors.Is(err, os.ErrNotExist) && flag&os.O_CREATE != 0 {
		dir, _ := filepath.Split(path)
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
		return openPlainly(path, flag)
	}
	return f, err
}

// openPlainly refuses links such as /proc/self/fd/7, which here would lead to
// this process's files and not the user's. The file is left in blocking mode.
func openPlainly(path string, flag int) (*os.File, error) {
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC | unix.O_NOCTTY), Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if flag&os.O_CREATE != 0 {
		how.Mode = 0o666
	}
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
		if errors.Is(err, unix.ENOSYS) { // Before Linux 5.6.
			fd, err = unix.Open(path, int(how.Flags), uint32(how.Mode))
		}
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
	}
}
