package cgroup

// This file says which errors are worth another attempt, which mean that something is gone, and how others are logged.

import (
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"skerry/internal/eintr"
)

// retry repeats a call that a signal has interrupted.
// It also waits out a shortage of descriptors or of kernel memory, for about a tenth of a second in all.
func retry(call func() error) error {
	const longestPause = 64 * time.Millisecond
	err := eintr.Retry(call)
	for pause := time.Millisecond; isShortage(err) && pause <= longestPause; pause *= 4 {
		time.Sleep(pause)
		err = eintr.Retry(call)
	}
	return err
}

func isShortage(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)
}

// isGone reports whether an error means that a cgroup or a process is not there. No other error may be taken so.
// ENODEV and ESRCH come from a file that was already open when its cgroup or its process went away.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ESRCH)
}

// failureLogRate keeps a failure that comes back with every sample from filling the log.
var failureLogRate = rate.Sometimes{First: 10, Interval: time.Minute}

// logFailure logs an error that the caller can only work around. It does nothing for nil.
func logFailure(doing string, err error) {
	if err != nil {
		failureLogRate.Do(func() { slog.Warn(doing, "error", err) })
	}
}
