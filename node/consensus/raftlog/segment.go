package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	segmentSize = 8 << 20

	// A file grows by zeros, this much at a time. Most syncs then change no
	// metadata, which makes them faster, and a full disk shows before an entry is written.
	growth = 256 << 10
)

// segment is one file of consecutive entries, named after the first.
type segment struct {
	file   *os.File
	first  uint64
	bounds []int64 // Entry i spans bounds[i] to bounds[i+1].
	size   int64   // Of the file.
}

func (s *segment) next() uint64 { return s.first + uint64(len(s.bounds)) - 1 }
func (s *segment) end() int64   { return s.bounds[len(s.bounds)-1] }
func (s *segment) sync() error  { return syscall.Fdatasync(int(s.file.Fd())) }

func createSegment(dir string, first uint64) (*segment, error) {
	file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%020d.log", first)), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	s := &segment{file: file, first: first, bounds: []int64{0}}
	if err := SyncDir(dir); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// openSegment checks every record. With ErrDamaged it also returns the entries before the damage.
func openSegment(path string, newest bool) (*segment, error) {
	s := &segment{bounds: []int64{0}}
	if _, err := fmt.Sscanf(filepath.Base(path), "%d.log", &s.first); err != nil {
		return nil, fmt.Errorf("%s does not belong in the log's directory", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if s.file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return nil, err
	}
	s.size = int64(len(data))
	for offset := 0; !blank(data[offset:]); {
		entry, size, ok := readRecord(data[offset:])
		if !ok && newest && torn(data, offset, size, s.next()) {
			return s, s.cut(s.next())
		}
		if !ok || entry.Index != s.next() {
			return s, fmt.Errorf("entry %d in %s is %w", s.next(), path, ErrDamaged)
		}
		offset += size
		s.bounds = append(s.bounds, int64(offset))
	}
	return s, s.sync() // A killed process may have left entries in the page cache only.
}

func (s *segment) write(records []byte) error {
	if need := s.end() + int64(len(records)); need > s.size {
		size := (need/growth + 1) * growth
		if _, err := s.file.WriteAt(make([]byte, size-s.size), s.size); err != nil {
			return err
		}
		s.size = size
	}
	if _, err := s.file.WriteAt(records, s.end()); err != nil {
		return errors.Join(err, s.cut(s.next()))
	}
	return nil
}

// cut drops the entries from index on.
func (s *segment) cut(index uint64) error {
	s.bounds = s.bounds[:index-s.first+1]
	s.size = s.end()
	return errors.Join(s.file.Truncate(s.size), s.sync())
}

func (s *segment) remove() error {
	return errors.Join(s.file.Close(), os.Remove(s.file.Name()), SyncDir(filepath.Dir(s.file.Name())))
}

// SyncDir makes the creations, renames and removals in a directory survive a power cut.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
