package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/internal/durable"
)

const (
	segmentSize = 8 << 20

	// A file grows by zeros, this much at a time. Most syncs then change no
	// metadata, which makes them faster, and a full disk shows before an entry is written.
	growth = 256 << 10

	// reserveSize is enough for some thousands of jobs to be cancelled and to end while the disk is full.
	reserveSize = 4 << 20
)

// segment is one file of consecutive entries, named after the first.
type segment struct {
	file   *os.File
	first  uint64
	bounds []int64 // Entry i spans bounds[i] to bounds[i+1].
	size   int64   // Of the file.
	// reserved is the offset up to which the disk has set room aside, which is not counted in the file's size.
	reserved int64
}

func (s *segment) next() uint64 { return s.first + uint64(len(s.bounds)) - 1 }
func (s *segment) end() int64   { return s.bounds[len(s.bounds)-1] }

func (s *segment) sync() error {
	for {
		if err := syscall.Fdatasync(int(s.file.Fd())); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

func createSegment(dir string, first uint64) (*segment, error) {
	file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("%020d.log", first)), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	s := &segment{file: file, first: first, bounds: []int64{0}}
	if err := durable.SyncDir(dir); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// openSegment checks every record. It drops a torn end that comes after the entry safe. A segment that it returns
// must be closed, also if there is an error.
func openSegment(path string, safe uint64) (*segment, error) {
	s := &segment{bounds: []int64{0}}
	if _, err := fmt.Sscanf(filepath.Base(path), "%d.log", &s.first); err != nil {
		return nil, fmt.Errorf("%s does not belong in the log's directory", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s.file, err = os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	s.size = int64(len(data))
	for offset := 0; !blank(data[offset:]); {
		entry, size, ok := readRecord(data[offset:])
		if !ok && s.next() > safe && torn(data, offset, size, s.next()) {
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
		if need <= s.reserved {
			size = min(size, s.reserved)
		}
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

// reserve fails only for lack of room. Where the file system cannot set any aside, the log does without.
func (s *segment) reserve() error {
	if s.reserved-s.end() > reserveSize-growth {
		return nil
	}
	err := unix.Fallocate(int(s.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, s.end(), reserveSize)
	if outOfRoom(err) {
		return err
	}
	if !errors.Is(err, syscall.EINTR) {
		s.reserved = s.end() + reserveSize
	}
	return nil
}

func outOfRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// cut drops the entries from index on.
func (s *segment) cut(index uint64) error {
	s.bounds = s.bounds[:index-s.first+1]
	s.size = s.end()
	s.reserved = 0
	if err := s.file.Truncate(s.size); err != nil {
		return err
	}
	_ = s.reserve() // The room that was just freed is taken back before another program finds it.
	return s.sync()
}

func (s *segment) remove() error {
	return errors.Join(s.file.Close(), os.Remove(s.file.Name()), durable.SyncDir(filepath.Dir(s.file.Name())))
}
