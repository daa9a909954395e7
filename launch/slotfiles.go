package launch

// This file tests a slot's lock, and removes the files of a slot that is no longer needed.

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"skerry/internal/durable"
	"skerry/internal/eintr"
)

func (s *slotClient) lockPath() string { return s.client.dir.Path(s.slot.LockName()) }

// hasSupervisor reports whether a process has the slot's lock.
func (s *slotClient) hasSupervisor() (bool, error) {
	lock, err := tryLock(s.lockPath(), 0)
	if err != nil {
		return false, ignoreMissing(err)
	}
	if lock == nil {
		return true, nil
	}
	// A child that another thread has just forked shares the lock, so closing alone would not free it.
	errUnlock := unix.Flock(int(lock.Fd()), unix.LOCK_UN)
	return false, errors.Join(errUnlock, lock.Close())
}

// tryLock opens a file with these extra flags and locks it. It returns nil if another process has the lock.
func tryLock(path string, flag int) (*os.File, error) {
	lock, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, err
	}
	err = eintr.Retry(func() error { return unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	switch {
	case err == nil:
		return lock, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, lock.Close()
	default:
		return nil, errors.Join(&os.PathError{Op: "lock", Path: path, Err: err}, lock.Close())
	}
}

// removeIfObsolete deletes the files of a retired slot that has no runs. Its supervisor must have exited.
func (s *slotClient) removeIfObsolete() error {
	if !s.isRetired() || len(s.runs) > 0 {
		return nil
	}
	dir := s.client.dir
	errSocket := ignoreMissing(os.Remove(dir.Path(s.slot.SocketName())))
	errLock := ignoreMissing(os.Remove(s.lockPath()))
	if err := errors.Join(errSocket, errLock); err != nil {
		return err
	}
	if s.slot == 0 { // Its journal is always looked for, and must not seem lost.
		return s.client.journals.Reset(s.slot.JournalName())
	}
	// A lock that outlived its journal would mean that the journal was lost.
	if err := durable.SyncDir(string(dir)); err != nil {
		return err
	}
	return ignoreMissing(os.Remove(dir.Path(s.slot.JournalName())))
}

// ignoreMissing drops the error of a file that was not there.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
