package cgroup

import (
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

// retry repeats a call that a signal has interrupted, as the Go runtime's own often do.
// It also waits out a shortage of descriptors or of kernel memory, for about a tenth of a second.
func retry(call func() error) error {
	const longestPause = 64 * time.Millisecond
	pause := time.Millisecond
	for {
		err := call()
		switch {
		case errors.Is(err, unix.EINTR):
		case isShortage(err) && pause <= longestPause:
			time.Sleep(pause)
			pause *= 4
		default:
			return err
		}
	}
}

func isShortage(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)
}

// isGone reports the only errors which mean that a cgroup or a process is not there.
// The last two come from a file that was open when it went.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ESRCH)
}

// failureLog keeps a failure that every sample meets from filling the log.
var failureLog = rate.Sometimes{First: 10, Interval: time.Minute}

// logFailure tells of an error that the caller can only work around. It accepts nil.
func logFailure(doing string, err error) {
	if err != nil {
		failureLog.Do(func() { slog.Warn(doing, "error", err) })
	}
}
