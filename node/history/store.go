package history

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"skerry/internal/durable"
	"skerry/node/state"
)

// BeforeRecovery is added to the name of a file that a recovery has put out of use.
const BeforeRecovery = ".before-recovery"

// maxUnflushed bounds the rows that wait in memory while the disk is full. Further rows become a part of the gap,
// and are fetched from another replica later.
const maxUnflushed = 200_000

// Store is one replica's history. It is safe for concurrent use.
type Store struct {
	path          string
	log           *slog.Logger
	repairTimeout time.Duration // Tests set it to zero, so that a query fails at once.
	textBounds    textBounds

	// salvageMu lets only one goroutine at a time read the files that were set aside.
	salvageMu sync.Mutex

	// writeMu is held while the file is written or replaced. A query takes it only after damage or a rewind.
	writeMu sync.Mutex
	// hasSalvageList is true if the list of files to salvage may exist on disk. It is guarded by writeMu.
	hasSalvageList bool

	// mu guards the fields below. Changing file or rewoundTo takes writeMu too, so either lock will do to read them.
	mu        sync.Mutex
	file      *file
	meta      metadata    // This is what the next flush will store.
	unflushed []state.Row // Readers share this slice, so its elements are never overwritten.
	rewoundTo *uint64     // If it is set, the file still has rows above it, which the next flush must remove.
	dirty     bool        // The next flush has something to write.
	isFilling bool        // Some unflushed rows are from Fill, so their numbers are not in order.
	// backloggedBytes counts the texts of the rows that have been added while lastWriteFailed.
	lastWriteFailed bool
	backloggedBytes int
}

// Open opens or creates the history at path. A damaged file is no error: it is set aside, and the store starts empty.
func Open(path string, log *slog.Logger) (*Store, error) {
	s := &Store{
		path:          path,
		log:           log,
		repairTimeout: defaultRepairTimeout,
		textBounds:    textBounds{ofUser: MaxScriptBytesOfUser, ofAll: MaxScriptBytes},
	}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return s, nil
}

func (s *Store) open() error {
	toSalvage, err := s.readSalvageList()
	if err != nil {
		return err
	}
	s.file, s.meta, err = openFile(s.path)
	if errors.Is(err, ErrDamaged) {
		// The number of the last row is lost with the file. The snapshot supplies it, through Expect.
		s.meta = metadata{Format: fileFormat, ToSalvage: toSalvage}
		return s.replaceFile(err)
	}
	if err != nil {
		return err
	}
	s.dirty = s.meta.Last >= blockRows // The catalog may lack blocks, which the flushes then add.
	if s.hasSalvageList {
		// The last process set a file aside, and may have ended before it flushed that file's name.
		s.meta.ToSalvage = toSalvage
		s.dirty = true
	}
	return nil
}

// Close flushes and closes the file.
func (s *Store) Close() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	err := s.flushLocked(nil)
	s.file.close()
	return err
}

// Add takes rows in the order in which the state makes them, and keeps them for the next flush. It does no I/O.
func (s *Store) Add(rows []state.Row) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range rows {
		if row.Number <= s.meta.Last {
			continue // The log is being replayed.
		}
		if len(s.unflushed) >= maxUnflushed {
			s.extendGapTo(row.Number)
			continue
		}
		s.extendGapTo(row.Number - 1)
		s.unflushed = append(s.unflushed, s.withinBacklog(row))
		s.meta.Last = row.Number
		s.dirty = true
	}
}

// Rewind drops the rows above last. After a recovery that cut the log, the state gives their numbers to other rows.
func (s *Store) Rewind(last uint64) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.meta.Last <= last {
		return
	}
	s.meta.Last = last
	s.meta.Gap.Last = min(s.meta.Gap.Last, last)
	s.meta.ToSalvage = nil // Those files may hold dropped rows, which must not come back.
	isDropped := func(row state.Row) bool { return row.Number > last }
	s.unflushed = slices.DeleteFunc(slices.Clone(s.unflushed), isDropped)
	if s.rewoundTo == nil || last < *s.rewoundTo {
		s.rewoundTo = &last
	}
	s.dirty = true
}

// Clear sets the file aside and starts an empty history. It is for a replica whose log turned out not to be the
// cluster's, because the cluster was recovered from another copy.
func (s *Store) Clear() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := s.removeSalvageList(); err != nil {
		return err
	}
	if _, err := durable.SetAside(s.path, BeforeRecovery); err != nil {
		return err
	}
	empty, meta, err := openFile(s.path)
	if err != nil {
		return err
	}

	s.mu.Lock()
	old := s.file
	s.file = empty
	s.meta = meta
	s.unflushed = nil
	s.rewoundTo = nil
	s.mu.Unlock()

	old.close()
	return nil
}
