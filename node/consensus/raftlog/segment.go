package raftlog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"

	"skerry/internal/durable"
	"skerry/internal/eintr"
)

const (
	// segmentSize is the size past which the next batch of entries begins a new file.
	segmentSize = 8 << 20

	// growthStep is how many zeros are added to a file at a time, ahead of its records. Most syncs then change no
	// metadata, which makes them faster, and a full disk shows before an entry is written.
	growthStep = 256 << 10

	// reserveSize is enough for some thousands of jobs to be cancelled and to end while the disk is full.
	reserveSize = 4 << 20
)

// segment is one file of consecutive entries, named after the first. Its records are followed by zeros up to the
// file's size, and then by the reserve: room that the disk has set aside, and that the size does not count.
// The locks of its Log guard it.
type segment struct {
	file       *os.File
	firstIndex uint64
	offsets    []int64     // The record of the i-th entry lies between offsets[i] and offsets[i+1].
	kinds      []entryKind // There is one for each entry.
	fileSize   int64
	reserveEnd int64 // The disk has set room aside up to this offset.
}

// entryKind is what is kept of an entry in memory, for Log.Stub.
type entryKind struct {
	term    uint64
	logType raft.LogType
}

// segmentPaths lists the log's files, oldest first.
func segmentPaths(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".log" {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, nil
}

func createSegment(dir string, firstIndex uint64) (*segment, error) {
	// The leading zeros make the names sort as the indexes do.
	path := filepath.Join(dir, fmt.Sprintf("%020d.log", firstIndex))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	s := &segment{file: file, firstIndex: firstIndex, offsets: []int64{0}}
	if err := durable.SyncDir(dir); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// openSegment checks every record. It drops a write that a crash cut short, if that comes after safeIndex.
// A segment that it returns must be closed, also if there is an error.
func openSegment(path string, safeIndex uint64) (*segment, error) {
	s := &segment{offsets: []int64{0}}
	if _, err := fmt.Sscanf(filepath.Base(path), "%d.log", &s.firstIndex); err != nil {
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
	s.fileSize = int64(len(data))

	offset := 0
	for !allZero(data[offset:]) {
		index := s.nextIndex()
		entry, size, ok := readRecord(data[offset:])
		if !ok && index > safeIndex && isTornWrite(data, offset, size, index) {
			return s, s.truncate(index)
		}
		if !ok || entry.Index != index {
			return s, s.damaged(index)
		}
		offset += size
		s.offsets = append(s.offsets, int64(offset))
		s.kinds = append(s.kinds, entryKind{entry.Term, entry.Type})
	}
	return s, s.sync() // A killed process may have left entries in the page cache only.
}

// nextIndex returns the index that follows the segment's last entry.
func (s *segment) nextIndex() uint64 { return s.firstIndex + uint64(len(s.offsets)) - 1 }

// usedSize returns the offset at which the records end.
func (s *segment) usedSize() int64 { return s.offsets[len(s.offsets)-1] }

func (s *segment) damaged(index uint64) error {
	return fmt.Errorf("entry %d in %s is %w", index, s.file.Name(), ErrDamaged)
}

// read returns an entry that the segment holds.
func (s *segment) read(index uint64) (raft.Log, error) {
	i := index - s.firstIndex
	record := make([]byte, s.offsets[i+1]-s.offsets[i])
	if _, err := s.file.ReadAt(record, s.offsets[i]); err != nil {
		return raft.Log{}, fmt.Errorf("reading entry %d: %w", index, err)
	}
	entry, _, ok := readRecord(record)
	if !ok || entry.Index != index {
		return raft.Log{}, s.damaged(index)
	}
	return entry, nil
}

// append writes all of the entries or none. Their records note syncedIndex, for isTornWrite.
func (s *segment) append(entries []*raft.Log, syncedIndex uint64) error {
	start := s.usedSize()
	offsets := s.offsets
	kinds := s.kinds
	size := 0
	for _, entry := range entries {
		size += recordSize(entry)
	}
	records := make([]byte, 0, size)
	for _, entry := range entries {
		records = appendRecord(records, entry, syncedIndex)
		offsets = append(offsets, start+int64(len(records)))
		kinds = append(kinds, entryKind{entry.Term, entry.Type})
	}
	if err := s.grow(start + int64(len(records))); err != nil {
		return err
	}
	if _, err := s.file.WriteAt(records, start); err != nil {
		truncateErr := s.truncate(s.nextIndex())
		return errors.Join(err, truncateErr)
	}
	s.offsets = offsets
	s.kinds = kinds
	return nil
}

// grow fills the file with zeros until it has at least the needed size.
func (s *segment) grow(needed int64) error {
	if needed <= s.fileSize {
		return nil
	}
	size := (needed/growthStep + 1) * growthStep
	if needed <= s.reserveEnd {
		size = min(size, s.reserveEnd) // What fits in the reserve must not fail for the sake of more zeros.
	}
	if _, err := s.file.WriteAt(make([]byte, size-s.fileSize), s.fileSize); err != nil {
		return err
	}
	s.fileSize = size
	return nil
}

// reserve tops the reserve up, once a growthStep of it has been used. It fails only if the disk is full. Where the file
// system cannot set any room aside, the log does without.
func (s *segment) reserve() error {
	if s.reserveEnd-s.usedSize() > reserveSize-growthStep {
		return nil
	}
	err := eintr.Retry(func() error {
		return unix.Fallocate(int(s.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, s.usedSize(), reserveSize)
	})
	if IsDiskFull(err) {
		return err
	}
	s.reserveEnd = s.usedSize() + reserveSize
	return nil
}

// releaseReserve gives the reserve of a finished segment back. If that fails, the room is only wasted.
func (s *segment) releaseReserve() { _ = s.file.Truncate(s.fileSize) }

// IsDiskFull reports whether err means that a disk or a quota is full.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func (s *segment) sync() error {
	return eintr.Retry(func() error { return syscall.Fdatasync(int(s.file.Fd())) })
}

// truncate drops the entries from index on, and syncs the file.
func (s *segment) truncate(index uint64) error {
	s.offsets = s.offsets[:index-s.firstIndex+1]
	s.kinds = s.kinds[:index-s.firstIndex]
	s.fileSize = s.usedSize()
	s.reserveEnd = 0
	if err := s.file.Truncate(s.fileSize); err != nil {
		return err
	}
	_ = s.reserve() // The room that was just freed is taken back before another program finds it.
	return s.sync()
}

// remove closes and deletes the file. It tries each step even if an earlier one failed.
func (s *segment) remove() error {
	path := s.file.Name()
	closeErr := s.file.Close()
	removeErr := os.Remove(path)
	syncErr := durable.SyncDir(filepath.Dir(path))
	return errors.Join(closeErr, removeErr, syncErr)
}
