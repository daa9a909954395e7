package history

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

func (r Range) holds(n uint64) bool { return r.After < n && n <= r.Last }

func (r Range) overlaps(o Range) bool { return max(r.After, o.After) < min(r.Last, o.Last) }

func (r Range) join(o Range) Range {
	if r.Empty() {
		return o
	}
	return Range{min(r.After, o.After), max(r.Last, o.Last)}
}

// Rows returns a page from the start of a range, and the part of the range that it covers.
// It fails with [ErrIncomplete] unless the store has the whole range.
func (s *Store) Rows(want Range) (rows []state.Row, covered Range, err error) {
	v, err := s.view()
	if err != nil {
		return nil, covered, err
	}
	if v.meta.Last < want.Last || v.meta.Gap.overlaps(want) {
		return nil, covered, ErrIncomplete
	}
	return v.rows(want)
}

// Remnants is like Rows, but gives whatever is left of the range, in damaged files too.
func (s *Store) Remnants(want Range) (rows []state.Row, covered Range, err error) {
	if err := s.salvage(); err != nil {
		return nil, covered, err
	}
	v, err := s.view()
	if err != nil {
		return nil, covered, err
	}
	return v.rows(want)
}

func (v view) rows(want Range) ([]state.Row, Range, error) {
	var rows []state.Row
	covered := want
	bytes := 0
	err := v.file.read(func(t tables) error {
		return t.eachRow(want.After, func(row state.Row, size int) bool {
			if row.Number > want.Last {
				return false
			}
			rows = append(rows, row)
			bytes += size
			if len(rows) == pageRows || bytes > pageBytes {
				covered.Last = row.Number
				return false
			}
			return true
		})
	})
	for _, row := range v.unflushed {
		if covered.holds(row.Number) {
			rows = append(rows, row)
		}
	}
	return rows, covered, err
}

// Expect says that rows up to last exist, as a snapshot does. Those that the store lacks become its gap.
func (s *Store) Expect(last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expect(last)
}

func (s *Store) expect(last uint64) {
	if last > s.meta.Last {
		s.meta.Gap = s.meta.Gap.join(Range{s.meta.Last, last})
		s.meta.Last = last
		s.dirty = true
	}
}

// Gap is the rows that the store may lack.
func (s *Store) Gap() Range {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.Gap
}

// Fill adds rows of the gap. If they are all that there are in a range at its start, covered is that range.
func (s *Store) Fill(rows []state.Row, covered Range) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.flush(nil); err != nil { // Rows must not pile up in memory.
		return err
	}
	s.mu.Lock()
	s.unflushed = append(s.unflushed, rows...)
	s.dirty = true
	gap := &s.meta.Gap
	if covered.After <= gap.After {
		gap.After = max(gap.After, covered.Last)
	}
	if gap.Empty() {
		*gap = Range{}
		s.meta.Damaged = nil
	}
	s.mu.Unlock()
	return s.flush(nil)
}

// Abandon gives up on a gap that no replica has whole, once it has taken what it can from damaged files.
func (s *Store) Abandon(gap Range) error {
	if err := s.salvage(); err != nil {
		return err
	}
	s.mu.Lock()
	s.meta.Abandoned = time.Now()
	s.mu.Unlock()
	return s.Fill(nil, gap)
}

// Abandoned is when the store last gave up on a gap, or zero.
func (s *Store) Abandoned() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.Abandoned
}
