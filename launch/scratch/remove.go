package scratch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/launch/identity"
)

const (
	// maxDepth bounds the descriptors that one removal has open. Deeper directories are moved to the top.
	maxDepth = 256
	// namesAtOnce bounds the memory for a directory's listing.
	namesAtOnce = 1024
)

// errMounted is in the *os.PathError of a removal that stopped at a mount point.
var errMounted = errors.New("something is mounted there")

// Remove deletes a file, or a directory with all that is in it. It follows no link and enters no mount, not even a
// bind mount of the same device. It removes all else that it can, and returns the first failure.
func Remove(path string) error {
	// Most jobs leave their directory empty, and then nothing has to be opened.
	if err := unlink(unix.AT_FDCWD, path); !isNotEmpty(err) {
		return removalError(path, err)
	}
	parent, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	return new(removal).removeDir(parent, filepath.Base(path), 0)
}

// unlink removes a file or an empty directory.
func unlink(parent int, name string) error {
	err := eintr.Retry(func() error { return unix.Unlinkat(parent, name, 0) })
	if errors.Is(err, unix.EISDIR) {
		// On every kernel this fails with EBUSY at a mount point, without asking the file system behind it.
		return rmdir(parent, name)
	}
	return err
}

func rmdir(parent int, name string) error {
	return eintr.Retry(func() error { return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR) })
}

func isNotEmpty(err error) bool { return errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) }

// removalError adds the path to the error of a system call. It is nil if the call succeeded or the file is gone.
func removalError(path string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if errors.Is(err, unix.EBUSY) || errors.Is(err, unix.EXDEV) {
		err = errMounted
	}
	return &os.PathError{Op: "remove", Path: path, Err: err}
}

// removal is the walk of one tree.
type removal struct {
	top *os.File // It is the directory that is being removed.
}

// remove deletes one name in parent, whatever it is.
func (r *removal) remove(parent *os.File, name string, depth int) error {
	if err := unlink(int(parent.Fd()), name); !isNotEmpty(err) {
		return removalError(filepath.Join(parent.Name(), name), err)
	}
	return r.removeDir(parent, name, depth)
}

// removeDir deletes a directory that is not empty.
func (r *removal) removeDir(parent *os.File, name string, depth int) error {
	parentFD := int(parent.Fd())
	path := filepath.Join(parent.Name(), name)
	if !identity.Privileged() {
		// The job may have closed it to its own user. If this fails, so does what follows.
		_ = eintr.Retry(func() error { return unix.Fchmodat(parentFD, name, 0o700, 0) })
	}
	if depth == maxDepth {
		newName := rand.Text()
		err := eintr.Retry(func() error { return unix.Renameat(parentFD, name, int(r.top.Fd()), newName) })
		return removalError(path, err)
	}
	fd, err := openOnSameMount(parentFD, name)
	if err != nil {
		return removalError(path, err)
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	if depth == 0 {
		r.top = dir
	}
	if err := r.empty(dir, depth); err != nil {
		return err
	}
	return removalError(path, rmdir(parentFD, name))
}

// empty lists a directory again until it finds nothing or fails, since a listing can miss names while others change.
func (r *removal) empty(dir *os.File, depth int) error {
	for {
		found, err := r.removeListed(dir, depth)
		if !found || err != nil {
			return err
		}
		if _, err := dir.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
}

// removeListed goes through one listing of a directory, and reports whether there was anything in it.
func (r *removal) removeListed(dir *os.File, depth int) (found bool, firstErr error) {
	for {
		names, err := dir.Readdirnames(namesAtOnce)
		if errors.Is(err, io.EOF) {
			return found, firstErr
		}
		if err != nil {
			return found, cmp.Or(firstErr, err)
		}
		found = true
		for _, name := range names {
			err := r.remove(dir, name, depth+1)
			firstErr = cmp.Or(firstErr, err)
		}
	}
}

// openOnSameMount opens a directory. Where the kernel can, it refuses a mount that has appeared since unlink looked.
func openOnSameMount(parent int, name string) (fd int, err error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	err = eintr.Retry(func() (err error) {
		fd, err = unix.Openat2(parent, name, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_XDEV})
		if errors.Is(err, unix.ENOSYS) { // Linux has openat2 from 5.6 on.
			fd, err = unix.Openat(parent, name, flags, 0)
		}
		return err
	})
	return fd, err
}
