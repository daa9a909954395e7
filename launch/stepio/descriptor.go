package stepio

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// withDescriptor calls act with a file's descriptor. Unlike os.File.Fd, it leaves the file in non-blocking mode.
func withDescriptor(file *os.File, act func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var errAct error
	errControl := raw.Control(func(fd uintptr) { errAct = act(int(fd)) })
	return errors.Join(errControl, errAct)
}

// enlargePipe makes a pipe big enough for bulk output. That only saves context switches, so the kernel may refuse, and
// the file need not be a pipe at all.
func enlargePipe(file *os.File) {
	_ = withDescriptor(file, func(fd int) error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 2*maxOutputChunk)
		return err
	})
}
