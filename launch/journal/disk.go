package journal

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"skerry/internal/durable"
	"skerry/internal/eintr"
	"skerry/launch/protocol"
)

// disk is the directory that contains the journals. It is an interface so that a test can cut the power between any
// two operations and garble what was not synced, down to single bytes, with no need for root.
type disk interface {
	Read(name string) ([]byte, error)
	// Create makes a file, or empties it.
	Create(name string) (diskFile, error)
	Rename(from, to string) error
	Link(from, to string) error
	Remove(name string) error
	SyncFile(name string) error
	// SyncDir makes the changes to the directory's names durable.
	SyncDir() error
}

// diskFile is a file of a disk that is open for writing.
type diskFile interface {
	io.WriterAt
	io.Closer
	// SyncData makes the contents and the length durable.
	SyncData() error
}

// osDisk is the real disk.
type osDisk struct{ dir protocol.Dir }

func (d osDisk) Read(name string) ([]byte, error) { return os.ReadFile(d.dir.Path(name)) }
func (d osDisk) Rename(from, to string) error     { return os.Rename(d.dir.Path(from), d.dir.Path(to)) }
func (d osDisk) Link(from, to string) error       { return os.Link(d.dir.Path(from), d.dir.Path(to)) }
func (d osDisk) Remove(name string) error         { return os.Remove(d.dir.Path(name)) }
func (d osDisk) SyncDir() error                   { return durable.SyncDir(string(d.dir)) }

func (d osDisk) Create(name string) (diskFile, error) {
	f, err := os.OpenFile(d.dir.Path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (d osDisk) SyncFile(name string) error {
	f, err := os.Open(d.dir.Path(name))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// osFile is a file of the real disk.
type osFile struct{ *os.File }

func (f osFile) SyncData() error {
	err := eintr.Retry(func() error { return unix.Fdatasync(int(f.Fd())) })
	return os.NewSyscallError("fdatasync", err)
}

// replaceFile gives a name the contents that fill writes, so that a loss of power leaves either those or the old
// ones. It returns the file still open. The temporary name is fixed, so crashes leave at most one file behind.
func replaceFile(d disk, name string, fill func(diskFile) error) (diskFile, error) {
	temporary := name + ".new"
	f, err := d.Create(temporary)
	if err != nil {
		return nil, err
	}
	err = fill(f)
	if err == nil {
		err = f.SyncData()
	}
	if err == nil {
		err = d.Rename(temporary, name)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close(), d.Remove(temporary))
	}
	if err := d.SyncDir(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// writeFile is replaceFile for a file that is written once.
func writeFile(d disk, name string, data []byte) error {
	f, err := replaceFile(d, name, func(f diskFile) error {
		_, err := f.WriteAt(data, 0)
		return err
	})
	if err != nil {
		return err
	}
	return f.Close()
}
