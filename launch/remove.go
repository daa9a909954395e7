package launch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"skerry/internal/eintr"

	"golang.org/x/sys/unix"
)

const (
	// maxDepth bounds the descriptors that one removal holds. Deeper directories are moved to the top.
	maxDepth = 256
	// namesAtOnce bounds the memory for a directory's listing.
	namesAtOnce = 1024
)

// errMounted is in the *os.PathError of a removal that stopped at a mount point.
var errMounted = errors.New("something is mounted there")

// removeTree deletes a file, or a directory with all that is in it. It follows no link and enters no mount,
// not even a bind mount of the same device. It removes all else that it can, and returns the first failure.
func removeTree(path string) error {
	parent, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return unlessMissing(err)
	}
	defer parent.Close()
	return new(removal).remove(parent, filepath.Base(path), 0)
}

type removal struct {
	top *os.File
}

func (r *removal) remove(parent *os.File, name string, depth int) error {
	fd := int(parent.Fd())
	fail := func(err error) error {
		if errors.Is(err, unix.EBUSY) || errors.Is(err, unix.EXDEV) {
			err = errMounted
		}
		if unlessMissing(err) == nil {
			return nil
		}
		return &os.PathError{Op: "remove", Path: filepath.Join(parent.Name(), name), Err: err}
	}
	removeDir := func() error { return unix.Unlinkat(fd, name, unix.AT_REMOVEDIR) }

	err := eintr.Retry(func() error { return unix.Unlinkat(fd, name, 0) })
	if errors.Is(err, unix.EISDIR) {
		// On every kernel this fails with EBUSY at a mount point, without asking the file system behind it.
		err = eintr.Retry(removeDir)
	}
	if !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
		return fail(err)
	}
	if !privileged() {
		// The job may have closed it to its own user. If this fails, so does what follows.
		_ = eintr.Retry(func() error { return unix.Fchmodat(fd, name, 0o700, 0) })
	}
	if depth == maxDepth {
		hoisted := rand.Text()
		return fail(eintr.Retry(func() error { return unix.Renameat(fd, name, int(r.top.Fd()), hoisted) }))
	}
	dir, err := openOnSameMount(parent, name)
	if err != nil {
		return fail(err)
	}
	defer dir.Close()
	if depth == 0 {
		r.top = dir
	}
	if err := r.empty(dir, depth); err != nil {
		return err
	}
	return fail(eintr.Retry(removeDir))
}

// empty lists a directory until it finds nothing or fails, since a listing can miss names while others change.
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

func (r *removal) removeListed(dir *os.File, depth int) (found bool, failure error) {
	for {
		names, err := dir.Readdirnames(namesAtOnce)
		if errors.Is(err, io.EOF) {
			return found, failure
		}
		if err != nil {
			return found, cmp.Or(failure, err)
		}
		found = true
		for _, name := range names {
			err := r.remove(dir, name, depth+1)
			failure = cmp.Or(failure, err)
		}
	}
}

// openOnSameMount also stops at a mount that has only just appeared, where the kernel can do that.
func openOnSameMount(parent *os.File, name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	var fd int
	err := eintr.Retry(func() (err error) {
		fd, err = unix.Openat2(int(parent.Fd()), name, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_XDEV})
		if errors.Is(err, unix.ENOSYS) { // Before Linux 5.6.
			fd, err = unix.Openat(int(parent.Fd()), name, flags, 0)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(parent.Name(), name)), nil
}
