package identity

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
)

// OpenToRead opens a regular file with the user's rights alone. It blocks for as long as the file system does.
func OpenToRead(user job.User, path string) (*os.File, error) {
	var file *os.File
	err := As(user, func() error {
		opened, err := Open(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // A FIFO would otherwise wait for a writer.
		if err != nil {
			return err
		}
		if info, err := opened.Stat(); err != nil || !info.Mode().IsRegular() {
			return errors.Join(fmt.Errorf("%s is not a regular file", path), err, opened.Close())
		}
		file = opened
		return nil
	})
	return file, err
}

// Open opens a path that a user chose, with the calling thread's ids. It refuses links such as /proc/self/fd/7, which
// would lead to this process's files and not the user's. Unlike os.OpenFile, it leaves the file in blocking mode.
func Open(path string, flag int, mode uint32) (*os.File, error) {
	fd, err := OpenDescriptor(path, flag, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// OpenDescriptor is Open for a caller that wants a bare descriptor.
func OpenDescriptor(path string, flag int, mode uint32) (int, error) {
	how := unix.OpenHow{Flags: uint64(flag | unix.O_CLOEXEC | unix.O_NOCTTY), Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if flag&os.O_CREATE != 0 {
		how.Mode = uint64(mode)
	}
	var fd int
	err := eintr.Retry(func() (err error) {
		fd, err = unix.Openat2(unix.AT_FDCWD, path, &how)
		if errors.Is(err, unix.ENOSYS) { // Linux has openat2 from 5.6 on.
			fd, err = unix.Open(path, int(how.Flags), uint32(how.Mode))
		}
		return err
	})
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}
