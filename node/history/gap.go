package history

import (
	bolt "go.etcd.io/bbolt"

	"skerry/node/state"
)

// Rows returns a page from the start of a range, and the part of the range that it covers.
func (s *Store) Rows(want Range) (rows []state.Row, covered Range, err error) {
	covered = want
	err = s.view(func(t tables) error {
		c, size := t.rows.Cursor(), 0
		for k, v := c.Seek(key(want.After + 1)); k != nil && numberAt(k, 0) <= want.Last; k, v = c.Next() {
			row, err := s.decode(numberAt(k, 0), v)
			if err != nil {
				return err
			}
			if rows, size = append(rows, row), size+len(v); len(rows) == pageRows || size > pageBytes {
				covered.Last = row.Number
				break
			}
		}
		return nil
	})
	return rows, covered, err
}

// Has reports whether the store is sure to have every row of a range.
func (s *Store) Has(want Range) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	gap := s.meta.Gap
	return s.meta.Last >= want.Last && (gap.Empty() || gap.Last <= want.After || gap.After >= want.Last)
}

// Abandon gives up on the gap, when no replica has its rows, and removes any damaged row in it.
func (s *Store) Abandon() error {
	gap := s.Gap()
	err := s.update(func(tx *bolt.Tx) error {
		t, err := tablesOf(tx)
		if err != nil {
			return err
		}
		var damaged []uint64
		c := t.rows.Cursor()
		for k, v := c.Seek(key(gap.After + 1)); k != nil && numberAt(k, 0) <= gap.Last; k, v = c.Next() {
			if _, err := s.decode(numberAt(k, 0), v); err != nil {
				damaged = append(damaged, numberAt(k, 0))
			}
		}
		for _, n := range damaged {
			if err := t.rows.Delete(key(n)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.Fill(nil, gap)
}

// Range is the rows numbered above After, up to and including Last.
type Range struct {
	After uint64 `json:"after,omitzero"`
	Last  uint64 `json:"last,omitzero"`
}

// Empty reports whether the range holds no row.
func (r Range) Empty() bool { return r.Last <= r.After }

func (r Range) join(o Range) Range {
	if r.Empty() {
		return o
	}
	return Range{min(r.After, o.After), max(r.Last, o.Last)}
}

// Expect says that rows up to last exist, as a snapshot does. Those that the store lacks become its gap.
func (s *Store) Expect(last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expect(last)
}

func (s *Store) expect(last uint64) {
	if last > s.meta.Last {
		s.meta.Gap, s.meta.Last, s.dirty = s.meta.Gap.join(Range{s.meta.Last, last}), last, true
	}
}

// Gap is the rows that the store may lack.
func (s *Store) Gap() Range {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta.Gap
}

// Fill adds all that another replica has of a range at the start of the gap.
func (s *Store) Fill(rows []state.Row, covered Range) error {
	s.mu.Lock()
	s.unflushed, s.dirty = append(s.unflushed, rows...), true
	if gap := &s.meta.Gap; covered.After <= gap.After {
		if gap.After = max(gap.After, covered.Last); gap.Empty() {
			*gap = Range{}
		}
	}
	s.mu.Unlock()
	return s.Flush()
}
