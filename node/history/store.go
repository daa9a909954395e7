// Package history keeps ended jobs in a file on each replica, outside memory and snapshots.
//
// The state numbers each row, so adding one twice is harmless, and a replica
// can tell which rows it lacks. Rows gather in memory until [Store.Flush]; the
// log can make them again until a snapshot, so the caller flushes before each.
//
// All that is read is checked. A file with any damage is set aside, and all its
// rows become the gap, which the caller fills from other replicas. While there
// is a gap, queries fail rather than give a part of the answer.
package history

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"skerry/internal/durable"
	"skerry/node/state"
)

// maxUnflushed bounds the rows that wait while the disk is full. Past it they become a gap, to fetch again.
const maxUnflushed = 200_000

// repairTimeout is how long a query waits for a gap to close. It is below the time after which a call is repeated.
const repairTimeout = 3 * time.Second

type meta struct {
	Format int    `json:"format"`
	Last   uint64 `json:"last,omitzero"`
	Gap    Range  `json:"gap,omitzero"`
	// Damaged names the files in this directory that were set aside, and may hold rows of the gap.
	Damaged []string `json:"damaged,omitzero"`
	// Abandoned is when a gap was last given up.
	Abandoned time.Time `json:"abandoned,omitzero"`
}

// Store is one replica's history. It is safe for concurrent use.
type Store struct {
	path          string
	log           *slog.Logger
	repairTimeout time.Duration
	salvaging     sync.Mutex
	writing       sync.Mutex // Held across a flush, so that a reader's own flush waits for it.

	mu        sync.Mutex
	file      *file // Changed only with writing held too.
	meta      meta  // As it will be after the next flush.
	unflushed []state.Row
	rewoundTo *uint64 // The rows above it are still in the file, and must go.
	dirty     bool

	noted bool // A note of files to salvage may exist. It is guarded by writing.
}

// Open opens or creates the file.
func Open(path string, log *slog.Logger) (*Store, error) {
	s := &Store{path: path, log: log, repairTimeout: repairTimeout}
	noted, err := s.readNote()
	if err == nil {
		s.file, s.meta, err = openFile(path)
	}
	if errors.Is(err, ErrDamaged) {
		s.meta = meta{Format: 1, Damaged: noted}
		err = s.replaceFile(err)
	} else if err == nil && s.noted {
		s.meta.Damaged = noted
		s.dirty = true
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return s, nil
}

// Close flushes and closes the file.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.flush(nil)
	s.file.close()
	return err
}

// Add takes rows as the state makes them. It does no I/O.
func (s *Store) Add(rows []state.Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range rows {
		switch {
		case row.Number <= s.meta.Last:
		case len(s.unflushed) >= maxUnflushed:
			s.expect(row.Number)
		default:
			s.expect(row.Number - 1)
			s.unflushed = append(s.unflushed, row)
			s.meta.Last = row.Number
			s.dirty = true
		}
	}
}

// Rewind drops the rows above last. After a recovery that cut the log, the state gives their numbers to other rows.
func (s *Store) Rewind(last uint64) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.meta.Last <= last {
		return
	}
	s.meta.Last = last
	s.meta.Gap.Last = min(s.meta.Gap.Last, last)
	s.meta.Damaged = nil
	s.unflushed = slices.DeleteFunc(slices.Clone(s.unflushed), func(row state.Row) bool { return row.Number > last })
	if s.rewoundTo == nil || last < *s.rewoundTo {
		s.rewoundTo = &last
	}
	s.dirty = true
}

// Clear sets everything aside, for a replica whose log turned out not to be the cluster's.
func (s *Store) Clear() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.removeNote(); err != nil {
		return err
	}
	if _, err := durable.SetAside(s.path, BeforeRecovery); err != nil {
		return err
	}
	fresh, m, err := openFile(s.path)
	if err != nil {
		return err
	}
	s.mu.Lock()
	old := s.file
	s.file = fresh
	s.meta = m
	s.unflushed = nil
	s.rewoundTo = nil
	s.mu.Unlock()
	old.close()
	return nil
}

// BeforeRecovery is added to the name of a file that a recovery has put out of use.
const BeforeRecovery = ".before-recovery"

// Flush writes and syncs what has gathered. If that fails, the rows wait for the next flush.
func (s *Store) Flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.flush(nil)
}

// flush makes another change in the same transaction, if there is one. The caller holds s.writing.
func (s *Store) flush(also func(tables) error) error {
	err := s.file.damaged()
	if err == nil {
		err = s.writeGathered(also)
	}
	if errors.Is(err, ErrDamaged) {
		err = s.replaceFile(err)
		if err == nil {
			err = s.writeGathered(also)
		}
	}
	if err == nil {
		err = s.removeNote()
	}
	if err != nil {
		return fmt.Errorf("writing history: %w", err)
	}
	return nil
}

func (s *Store) writeGathered(also func(tables) error) error {
	s.mu.Lock()
	m := s.meta
	rows := s.unflushed
	dirty := s.dirty
	s.dirty = false
	s.mu.Unlock()
	if !dirty && also == nil {
		return nil
	}
	err := s.file.write(m, func(t tables) error {
		if s.rewoundTo != nil {
			if err := t.removeAbove(*s.rewoundTo); err != nil {
				return err
			}
		}
		for _, row := range rows {
			if err := t.insert(row); err != nil {
				return err
			}
		}
		if also != nil {
			return also(t)
		}
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.dirty = true
		return err
	}
	s.unflushed = slices.Clone(s.unflushed[len(rows):])
	s.rewoundTo = nil
	return nil
}

// replaceFile sets the damaged file aside, and starts one that lacks every row. The caller holds s.writing.
func (s *Store) replaceFile(damage error) error {
	kept, err := s.setDamagedAside()
	if err != nil {
		return errors.Join(damage, err)
	}
	s.mu.Lock()
	s.meta.Gap = Range{Last: s.meta.Last}
	s.dirty = true
	s.mu.Unlock()
	fresh, _, err := openFile(s.path)
	if err != nil {
		_ = os.Remove(s.path) // The next try must not set the beginnings of a file aside too.
		return errors.Join(damage, err)
	}
	s.log.Error("this node's history is set aside, and is fetched anew", "error", damage, "kept", kept)
	s.mu.Lock()
	old := s.file
	s.file = fresh
	s.mu.Unlock()
	if old != nil {
		old.close()
	}
	return nil
}
