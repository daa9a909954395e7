package launch

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"skerry/internal/eintr"

	"golang.org/x/sys/unix"
)

// disk is the directory that holds the node's records. Tests put one behind it that can lose power.
type disk interface {
	Read(name string) ([]byte, error)
	// Create makes a file, or empties it.
	Create(name string) (diskFile, error)
	Rename(from, to string) error
	Link(from, to string) error
	Remove(name string) error
	// Sync makes a file durable or, given ".", the directory's entries.
	Sync(name string) error
}

type diskFile interface {
	io.WriterAt
	io.Closer
	// SyncData makes the contents and the length durable.
	SyncData() error
}

// directory is the real disk.
type directory string

func (d directory) path(name string) string { return filepath.Join(string(d), name) }

func (d directory) Read(name string) ([]byte, error) { return os.ReadFile(d.path(name)) }
func (d directory) Rename(from, to string) error     { return os.Rename(d.path(from), d.path(to)) }
func (d directory) Link(from, to string) error       { return os.Link(d.path(from), d.path(to)) }
func (d directory) Remove(name string) error         { return os.Remove(d.path(name)) }

func (d directory) Create(name string) (diskFile, error) {
	f, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return realFile{f}, nil
}

func (d directory) Sync(name string) error {
	f, err := os.Open(d.path(name))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type realFile struct{ *os.File }

func (f realFile) SyncData() error {
	return os.NewSyscallError("fdatasync", eintr.Retry(func() error { return unix.Fdatasync(int(f.Fd())) }))
}

// replaceFile gives a name new contents, so that a loss of power leaves either those or the old ones.
// It returns the file still open.
func replaceFile(d disk, name string, fill func(diskFile) error) (diskFile, error) {
	next := name + ".new"
	f, err := d.Create(next)
	if err != nil {
		return nil, err
	}
	err = fill(f)
	if err == nil {
		err = f.SyncData()
	}
	if err == nil {
		err = d.Rename(next, name)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), d.Remove(next))
	}
	if err := d.Sync("."); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func writeDurably(d disk, name string, data []byte) error {
	f, err := replaceFile(d, name, func(f diskFile) error {
		_, err := f.WriteAt(data, 0)
		return err
	})
	if err != nil {
		return err
	}
	return f.Close()
}

// unlessMissing drops the error of a file that was not there.
func unlessMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
