package history

// This file recovers rows from damaged files that were set aside. It is the last resort, for a gap that no replica
// can fill. It follows none of bbolt's links: it looks at every page, and trusts nothing but each row's own checksum.

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"skerry/node/state"
)

// maxLeafSize is more than any row takes, so a page that claims to be larger has a damaged header.
const maxLeafSize = 256 << 20

// salvage adds the rows of the gap that can still be read in the damaged files. It leaves the gap as it is, since
// other rows may be missing.
func (s *Store) salvage() error {
	s.salvageMu.Lock()
	defer s.salvageMu.Unlock()

	s.mu.Lock()
	names := s.meta.ToSalvage
	gap := s.meta.Gap
	s.mu.Unlock()
	if gap.Empty() {
		return nil
	}

	dir := filepath.Dir(s.path)
	for _, name := range names {
		if err := s.salvageFile(filepath.Join(dir, name), gap); err != nil {
			return err
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	// If another file has been set aside meanwhile, the rows that were just salvaged went with it.
	if len(s.meta.ToSalvage) == len(names) {
		s.meta.ToSalvage = nil
	}
	return nil
}

// salvageFile adds the rows of the gap from one file, a batch at a time. It also reads pages that were free.
// Their rows may be older ones of a run, which the later ones replace as usual.
func (s *Store) salvageFile(path string, gap Range) error {
	damaged, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer damaged.Close()

	var batch []state.Row
	for id := int64(0); ; id++ {
		leaf, err := readLeaf(damaged, id)
		if errors.Is(err, io.EOF) {
			return s.Fill(batch, Range{})
		}
		// A bad sector costs only the rows in it.
		if err != nil && !errors.Is(err, syscall.EIO) {
			return err
		}
		for _, row := range rowsInLeaf(leaf) {
			if gap.contains(row.Number) {
				batch = append(batch, row)
			}
		}
		if len(batch) >= maxBatchRows {
			if err := s.Fill(batch, Range{}); err != nil {
				return err
			}
			batch = nil
		}
	}
}

// readLeaf returns a page with its overflow pages, as far as they can be read, or nil if it does not look like a leaf.
func readLeaf(damaged io.ReaderAt, id int64) (page, error) {
	pageSize := int64(os.Getpagesize()) // This is bbolt's default, and the file's own record of it may be lost.
	header := make(page, pageHeaderSize)
	if _, err := damaged.ReadAt(header, id*pageSize); err != nil {
		return nil, err
	}
	// Either the right id or the right type is enough, since the other may be what is damaged.
	if header.id() != uint64(id) && header.pageType() != leafType {
		return nil, nil
	}
	size := (1 + int64(header.overflowPages())) * pageSize
	if size > maxLeafSize {
		size = pageSize
	}
	return io.ReadAll(io.NewSectionReader(damaged, id*pageSize, size))
}

// rowsInLeaf returns the values in a page that are rows with a right checksum.
func rowsInLeaf(leaf page) []state.Row {
	if len(leaf) < pageHeaderSize {
		return nil
	}
	var rows []state.Row
	for i := range leaf.count() {
		value, isBucket, ok := leaf.leafValue(i)
		if !ok {
			continue
		}
		if row, isRow := decodeRow(value); isRow {
			rows = append(rows, row)
		} else if isBucket && len(value) > bucketHeaderSize {
			// While the rows are few, their bucket is inline in the list of buckets.
			rows = append(rows, rowsInLeaf(value[bucketHeaderSize:])...)
		}
	}
	return rows
}
