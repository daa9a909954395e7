package container

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
)

// These are the kinds of lock.
const (
	shared    = unix.LOCK_SH
	exclusive = unix.LOCK_EX
	noWait    = unix.LOCK_NB
)

var errLocked = errors.New("it is locked")

// lockFile opens a file and locks it until it is closed. On NFS, an exclusive lock needs a file that is open to write.
func lockFile(path string, flag, kind int) (*os.File, error) {
	file, err := os.OpenFile(path, flag|unix.O_NONBLOCK, 0o600) // Opening a named pipe would otherwise wait.
	if err != nil {
		return nil, err
	}
	err = eintr.Retry(func() error { return unix.Flock(int(file.Fd()), kind) })
	if err == nil {
		return file, nil
	}
	_ = file.Close() // Nothing was written.
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errLocked
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}
