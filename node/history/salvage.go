package history

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"skerry/node/state"
)

// maxLeafSize is more than any row takes. A larger size is a damaged one.
const maxLeafSize = 256 << 20

// salvage adds the rows of the gap that can still be read in the files that were set aside.
func (s *Store) salvage() error {
	s.salvaging.Lock()
	defer s.salvaging.Unlock()
	s.mu.Lock()
	names := s.meta.Damaged
	gap := s.meta.Gap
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
		leaf, err := readLeaf(file, id)
		if errors.Is(err, io.EOF) {
			return s.Fill(rows, Range{})
		} else if err != nil && !errors.Is(err, syscall.EIO) {
			return err
		}
		for _, row := range rowsInLeaf(leaf) {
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
func readLeaf(file *os.File, id int64) (page, error) {
	pageSize := int64(os.Getpagesize())
	header := make(page, pageHeaderSize)
	if _, err := file.ReadAt(header, id*pageSize); err != nil {
		return nil, err
	}
	// One of the two marks is enough, since the other may be what is damaged.
	if header.id() != uint64(id) && header.kind() != leafType {
		return nil, nil
	}
	size := (1 + int64(header.extraPages())) * pageSize
	if size > maxLeafSize {
		size = pageSize
	}
	return io.ReadAll(io.NewSectionReader(file, id*pageSize, size))
}

// rowsInLeaf trusts nothing but each row's own checksum.
func rowsInLeaf(leaf page) (rows []state.Row) {
	if len(leaf) < pageHeaderSize {
		return nil
	}
	for i := range leaf.count() {
		value, isBucket, _ := leaf.leafValue(i)
		if row, ok := decode(value); ok {
			rows = append(rows, row)
		} else if isBucket && len(value) > bucketHeaderSize {
			rows = append(rows, rowsInLeaf(value[bucketHeaderSize:])...)
		}
	}
	return rows
}
