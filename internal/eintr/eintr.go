// Package eintr repeats system calls that a signal interrupted.
//
// Package os does so by itself, and package unix does not. The Go runtime sends signals all the time, and cgroups,
// FUSE and NFS pass them on despite SA_RESTART.
package eintr

import (
	"errors"
	"syscall"
)

// Retry makes the call until it returns anything but EINTR.
func Retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
