package history

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"skerry/node/state"
)

// Flush writes and syncs the rows that were added since the last flush. If that fails, they stay in memory for the
// next. Flush also replaces a file in which any reader has found damage.
func (s *Store) Flush() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.flushLocked(nil)
}

// Prune removes a batch of the oldest rows whose jobs ended before a time, and reports whether more may remain.
func (s *Store) Prune(before time.Time) (more bool, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	isOld := func(row state.Row) bool { return row.Job.Ended.Before(before) }
	err = s.flushLocked(func(b buckets) (err error) {
		more, err = b.removeWhile(0, isOld)
		return err
	})
	return more, err
}

// flushLocked is Flush for a caller that holds s.writeMu. If extra is not nil, it runs last in the same transaction.
func (s *Store) flushLocked(extra func(buckets) error) error {
	err := s.writeOrReplace(extra)
	if err == nil {
		err = s.removeSalvageList() // The file's metadata now holds what the list said.
	}
	if err != nil {
		return fmt.Errorf("writing history: %w", err)
	}
	return nil
}

// writeOrReplace writes what is unflushed to the file or, if that is damaged, to a new one.
func (s *Store) writeOrReplace(extra func(buckets) error) error {
	err := s.file.knownDamage()
	if err == nil {
		err = s.writeUnflushed(extra)
	}
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	if err := s.replaceFile(err); err != nil {
		return err
	}
	return s.writeUnflushed(extra)
}

// writeUnflushed stores a pending rewind, the unflushed rows and the metadata. The caller holds s.writeMu.
// Add may append more rows meanwhile, and some of those wait for the next flush.
//
// It writes a batch at a time, because bbolt splits pages only when it commits, and so the cost of one transaction
// grows with the square of its rows.
func (s *Store) writeUnflushed(extra func(buckets) error) error {
	s.mu.Lock()
	left := len(s.unflushed)
	s.mu.Unlock()
	for ; left > maxBatchRows; left -= maxBatchRows {
		if err := s.writeBatch(nil); err != nil {
			return err
		}
	}
	return s.writeBatch(extra)
}

// nextBatch returns the first of the unflushed rows, and the metadata that is true of the file once it has them.
// The caller holds s.mu.
func (s *Store) nextBatch() ([]state.Row, metadata) {
	if len(s.unflushed) <= maxBatchRows || s.isFilling {
		return s.unflushed, s.meta
	}
	meta := s.meta
	meta.Last = s.unflushed[maxBatchRows].Number - 1 // After a crash, replaying the log makes the rest again.
	meta.Gap.Last = min(meta.Gap.Last, meta.Last)
	if meta.Gap.Empty() {
		meta.Gap = Range{}
	}
	return s.unflushed[:maxBatchRows], meta
}

// writeBatch stores a pending rewind, a batch of rows and the metadata in one transaction.
func (s *Store) writeBatch(extra func(buckets) error) error {
	s.mu.Lock()
	rows, meta := s.nextBatch()
	wasDirty := s.dirty
	s.dirty = len(rows) < len(s.unflushed)
	s.mu.Unlock()
	if !wasDirty && extra == nil {
		return nil
	}

	var catalogLags bool
	err := s.file.write(meta, func(b buckets) (err error) {
		if s.rewoundTo != nil {
			if err := b.removeAbove(*s.rewoundTo); err != nil {
				return err
			}
		}
		for _, row := range rows {
			if err := b.insert(row); err != nil {
				return err
			}
		}
		if err := b.insertTexts(rows, s.textBounds); err != nil {
			return err
		}
		if extra != nil {
			if err := extra(b); err != nil {
				return err
			}
		}
		catalogLags, err = b.extendCatalog(meta)
		return err
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastWriteFailed = err != nil
	if err != nil {
		s.dirty = true
		return err
	}
	s.dirty = s.dirty || catalogLags
	s.backloggedBytes = 0
	s.unflushed = slices.Clone(s.unflushed[len(rows):]) // The copy lets the written rows be freed.
	s.rewoundTo = nil
	s.isFilling = false
	return nil
}
