package launch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// retryEINTR repeats a system call that a signal interrupted. Package os does so by itself, and package unix does not.
// The runtime sends signals all the time, and cgroups, FUSE and NFS pass them on despite SA_RESTART.
func retryEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
