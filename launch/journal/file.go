package journal

import (
	"os"
	"slices"
)

// A new file is filled with zeros beyond its records. A sync then has no metadata to write, and results still find
// room when the disk has filled up. The room doubles with each new file, so that a quiet node writes little and a
// busy one seldom starts anew.
const (
	minRoom = 64 << 10
	maxRoom = 4 << 20
)

// file is a journal's file that is open for appending.
type file struct {
	diskFile
	used  int // The frames end at this offset.
	size  int
	syncs int // It counts them, so that the two extents are written in turn.
}

// createFile replaces a journal's file with one that has these records, and at least so much room for more.
func createFile(d disk, name string, records []Record, room int) (*file, error) {
	data := make([]byte, headerSize)
	for i := range records {
		data = appendFrame(data, &records[i])
	}
	used := len(data)
	size := 2*used + room
	copy(data, slices.Concat(formatFrame(), extentFrame(used, size), extentFrame(used, size)))

	created, err := replaceFile(d, name, func(f diskFile) error {
		if _, err := f.WriteAt(data, 0); err != nil {
			return err
		}
		return writeZeros(f, used, size)
	})
	if err != nil {
		return nil, err
	}
	return &file{diskFile: created, used: used, size: size}, nil
}

// writeZeros goes page by page, because the kernel caches a large write in large pieces, and syncs a piece whole.
func writeZeros(f diskFile, from, to int) error {
	page := make([]byte, os.Getpagesize())
	for at := from; at < to; at += len(page) {
		if _, err := f.WriteAt(page, int64(at)); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) fits(frames []byte) bool { return f.used+len(frames) <= f.size }

func (f *file) append(frames []byte) error {
	if _, err := f.WriteAt(frames, int64(f.used)); err != nil {
		return err
	}
	f.used += len(frames)
	return nil
}

// sync writes the extent after the sync, so that it never claims too much. It reaches the disk with the next one.
func (f *file) sync() error {
	if err := f.SyncData(); err != nil {
		return err
	}
	f.syncs++
	_, err := f.WriteAt(extentFrame(f.used, f.size), int64(extentOffset(f.syncs%extentCount)))
	return err
}
