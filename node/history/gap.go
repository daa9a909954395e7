package history

// This file keeps the gap, which is the range of rows that the store may lack, and hands out rows with which another
// store can close its own. Package replica carries them between nodes, and to and from backups.

import (
	"errors"
	"time"

	"skerry/node/state"
)

// ErrIncomplete means that the store lacks rows that the answer may need.
var ErrIncomplete = errors.New("the history of ended jobs is being fetched from other nodes; " +
	"try again soon, and see `skerry status` if this lasts")

// Range is the rows numbered above After, up to and including Last.
type Range struct {
	After uint64 `json:"after,omitzero"`
	Last  uint64 `json:"last,omitzero"`
}

// Empty reports whether the range holds no row.
func (r Range) Empty() bool { return r.Last <= r.After }

func (r Range) contains(number uint64) bool { return r.After < number && number <= r.Last }

func (r Range) overlaps(other Range) bool { return max(r.After, other.After) < min(r.Last, other.Last) }

// widenedTo returns the smallest range that contains both r and other, which must not be empty.
func (r Range) widenedTo(other Range) Range {
	if r.Empty() {
		return other
	}
	return Range{After: min(r.After, other.After), Last: max(r.Last, other.Last)}
}

// Gap returns the rows that the store may lack.
func (s *Store) Gap() Range {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.Gap
}

// Expect tells the store that rows up to last exist, as a snapshot says. Those that it has not seen join its gap.
func (s *Store) Expect(last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.extendGapTo(last)
}

// extendGapTo is Expect for a caller that holds s.mu.
func (s *Store) extendGapTo(last uint64) {
	if last <= s.meta.Last {
		return
	}
	s.meta.Gap = s.meta.Gap.widenedTo(Range{After: s.meta.Last, Last: last})
	s.meta.Last = last
	s.dirty = true
}

// Fill writes rows of the gap. Covered is a range of which these are all the rows, or is empty if the caller knows of
// none. The gap shrinks only from its start, and so only if covered reaches that.
func (s *Store) Fill(rows []state.Row, covered Range) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	// Flushing first keeps rows from piling up in memory while the disk is full.
	if err := s.flushLocked(nil); err != nil {
		return err
	}

	s.mu.Lock()
	s.unflushed = append(s.unflushed, rows...)
	s.isFilling = true
	s.dirty = true
	if covered.After <= s.meta.Gap.After {
		s.meta.Gap.After = max(s.meta.Gap.After, covered.Last)
	}
	if s.meta.Gap.Empty() {
		s.meta.Gap = Range{}
		s.meta.ToSalvage = nil
	}
	s.mu.Unlock()

	return s.flushLocked(nil)
}

// Abandon closes a gap that no replica can fill, once it has salvaged what it can from damaged files.
// The rows that are still missing then are lost.
func (s *Store) Abandon(gap Range) error {
	if err := s.salvage(); err != nil {
		return err
	}
	s.mu.Lock()
	s.meta.AbandonedAt = time.Now()
	s.mu.Unlock()
	return s.Fill(nil, gap)
}

// AbandonedAt returns when the store last abandoned a gap, or zero if it never has.
func (s *Store) AbandonedAt() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.AbandonedAt
}

// Rows returns a batch of rows from the start of a range, and the part of the range that the batch covers.
// It fails with [ErrIncomplete] unless the store has the whole range.
func (s *Store) Rows(want Range) (rows []state.Row, covered Range, err error) {
	v, err := s.flushedView()
	if err != nil {
		return nil, Range{}, err
	}
	if v.meta.Last < want.Last || v.meta.Gap.overlaps(want) {
		return nil, Range{}, ErrIncomplete
	}
	return v.rowsIn(want)
}

// SurvivingRows is like [Store.Rows], but returns whatever is left of the range, in damaged files too.
// The part that it covers may therefore have had more rows.
func (s *Store) SurvivingRows(want Range) (rows []state.Row, covered Range, err error) {
	if err := s.salvage(); err != nil {
		return nil, Range{}, err
	}
	v, err := s.flushedView()
	if err != nil {
		return nil, Range{}, err
	}
	return v.rowsIn(want)
}

// rowsIn reads a batch of rows from the start of a range, from the file and from memory, with their texts.
func (v view) rowsIn(want Range) (rows []state.Row, covered Range, err error) {
	covered = want
	var batch batchSize
	texts := newTextPacker(want)
	err = v.file.read(func(b buckets) error {
		var textErr error
		rowErr := b.eachRow(want.After, func(row state.Row, storedSize int) bool {
			if row.Number > want.Last {
				return false
			}
			textErr = texts.packFromFile(b, row)
			rows = append(rows, row)
			batch.add(storedSize)
			if batch.full() || texts.full() {
				covered.Last = row.Number
				return false
			}
			return textErr == nil
		})
		return errors.Join(rowErr, textErr)
	})
	for _, row := range v.unflushed {
		if covered.contains(row.Number) {
			rows = append(rows, texts.packFromMemory(row))
		}
	}
	return rows, covered, err
}
