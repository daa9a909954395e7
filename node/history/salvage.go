package history

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"skerry/node/state"
)

// These are bbolt's layout of a leaf page. Its own reader is no use here, since it stops at the first bad page.
const (
	pageHeaderSize   = 16 // The page's id (8 bytes), flags (2), count of elements (2) and extra pages (4).
	elementSize      = 16 // Flags, the key's distance from the element, and the sizes of key and value (4 each).
	leafPageFlag     = 2
	bucketFlag       = 1
	bucketHeaderSize = 16 // A small bucket's only page follows it in the value.

	maxLeafSize = 256 << 20 // A larger one is a damaged size.
)

// salvage adds the rows of the gap that can still be read in the files that were set aside.
func (s *Store) salvage() error {
	s.salvaging.Lock()
	defer s.salvaging.Unlock()
	s.mu.Lock()
	names, gap := s.meta.Damaged, s.meta.Gap
	s.mu.Unlock()
	if gap.Empty() {
		return nil
	}
	for _, name := range names {
		if err := s.salvageFile(filepath.Join(filepath.Dir(s.path), name), gap); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.meta.Damaged) == len(names) { // Or another file has been set aside meanwhile.
		s.meta.Damaged = nil
	}
	return nil
}

// salvageFile also meets pages that were free. Their rows are older ones, which later rows replace as usual.
func (s *Store) salvageFile(path string, gap Range) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	var rows []state.Row
	for id := int64(0); ; id++ {
		page, err := readLeaf(file, id)
		if errors.Is(err, io.EOF) {
			return s.Fill(rows, Range{})
		} else if err != nil && !errors.Is(err, syscall.EIO) {
			return err
		}
		for _, row := range rowsInLeaf(page) {
			if gap.holds(row.Number) {
				rows = append(rows, row)
			}
		}
		if len(rows) >= pageRows {
			if err := s.Fill(rows, Range{}); err != nil {
				return err
			}
			rows = nil
		}
	}
}

// readLeaf returns a page with its extra pages, as far as the file has them, or nil if it is no leaf.
func readLeaf(file *os.File, id int64) ([]byte, error) {
	pageSize := int64(os.Getpagesize())
	header := make([]byte, pageHeaderSize)
	if _, err := file.ReadAt(header, id*pageSize); err != nil {
		return nil, err
	}
	// One of the two marks is enough, since the other may be what is damaged.
	if binary.NativeEndian.Uint64(header) != uint64(id) && binary.NativeEndian.Uint16(header[8:]) != leafPageFlag {
		return nil, nil
	}
	size := (1 + int64(binary.NativeEndian.Uint32(header[12:]))) * pageSize
	if size > maxLeafSize {
		size = pageSize
	}
	return io.ReadAll(io.NewSectionReader(file, id*pageSize, size))
}

// rowsInLeaf trusts nothing but each row's own checksum.
func rowsInLeaf(page []byte) (rows []state.Row) {
	if len(page) < pageHeaderSize {
		return nil
	}
	number := func(at int) int { return int(binary.NativeEndian.Uint32(page[at:])) }
	end := min(pageHeaderSize+elementSize*int(binary.NativeEndian.Uint16(page[10:])), len(page))
	for at := pageHeaderSize; at+elementSize <= end; at += elementSize {
		start, size := at+number(at+4)+number(at+8), number(at+12)
		if start+size > len(page) {
			continue
		}
		value := page[start : start+size]
		if row, ok := decode(value); ok {
			rows = append(rows, row)
		} else if number(at) == bucketFlag && size > bucketHeaderSize {
			rows = append(rows, rowsInLeaf(value[bucketHeaderSize:])...)
		}
	}
	return rows
}
