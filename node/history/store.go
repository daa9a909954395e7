// Package history keeps ended jobs in a file on each replica, outside memory and snapshots.
//
// The state numbers each row, so adding one twice is harmless, and a replica
// can tell which rows it lacks. Rows gather in memory until [Store.Flush]; the
// log can make them again until a snapshot, so the caller flushes before each.
package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime/debug"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"skerry/job/tuning"
	"skerry/job/wire"
	"skerry/node/api"
	"skerry/node/state"
)

// The buckets. Keys are big-endian numbers, and n is a row's number.
const (
	metaBucket  = "meta"   // "meta": the wire encoding of meta.
	rowBucket   = "rows"   // n: a checksum, then the wire encoding of a state.Row.
	runBucket   = "runs"   // job id, attempt: n.
	arrayBucket = "arrays" // array id, n: nothing.
	timeBucket  = "times"  // uid + 1 or 0 for everyone, n: submitted and ended in Unix seconds, and the uid.
	userBucket  = "users"  // uid, the user's name: nothing.
	dayBucket   = "days"   // day: the lowest n of a job that ended on it.
)

// maxUnflushed bounds the rows that wait while the disk is full. Past it they become a gap, to fetch again.
const maxUnflushed = 200_000

// ErrDamaged means that a row or the file is not as it was written.
var ErrDamaged = errors.New("the history file is damaged")

type meta struct {
	Format int    `json:"format"`
	Last   uint64 `json:"last,omitzero"`
	Gap    Range  `json:"gap,omitzero"`
}

// Store is one replica's history. It is safe for concurrent use.
type Store struct {
	db      *bolt.DB
	writing sync.Mutex // Held across a flush, so that a reader's own flush waits for it.

	mu        sync.Mutex
	meta      meta // As it will be after the next flush.
	unflushed []state.Row
	dirty     bool
}

// guarded turns the panics and bus errors with which bbolt meets a damaged page into errors.
func guarded(path string, use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%v); stop skerry on the node, move %s away and start it again, to fetch the rows from the other nodes", ErrDamaged, cause, path)
		}
	}()
	return use()
}

func (s *Store) update(change func(*bolt.Tx) error) error {
	return guarded(s.db.Path(), func() error { return s.db.Update(change) })
}

func (s *Store) read(look func(*bolt.Tx) error) error {
	return tuning.Mapped(func() error { return guarded(s.db.Path(), func() error { return s.db.View(look) }) })
}

// Open opens or creates the file. One that cannot be read at all gives [ErrDamaged].
func Open(path string) (*Store, error) {
	var db *bolt.DB
	err := guarded(path, func() (err error) {
		// The large mapping costs no memory, and lets the file grow while it is being read.
		db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType, InitialMmapSize: 1 << 30})
		return err
	})
	if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) || errors.Is(err, bolterrors.ErrVersionMismatch) {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	db.AllocSize = 1 << 20
	s := &Store{db: db, meta: meta{Format: 1}}
	err = s.read(func(tx *bolt.Tx) error {
		if b := tx.Bucket([]byte(metaBucket)); b != nil {
			return wire.Unmarshal(b.Get([]byte(metaBucket)), &s.meta)
		}
		s.dirty = true
		return nil
	})
	if err == nil && s.meta.Format > api.Format {
		err = fmt.Errorf("it is in format %d, and this skerry reads up to %d; upgrade skerry on this node", s.meta.Format, api.Format)
	}
	if err == nil {
		err = s.Flush()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return s, nil
}

// Close flushes and closes the file.
func (s *Store) Close() error { return errors.Join(s.Flush(), s.db.Close()) }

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
			s.unflushed, s.meta.Last, s.dirty = append(s.unflushed, row), row.Number, true
		}
	}
}

// Clear drops everything, for a replica whose log turned out not to be the cluster's.
func (s *Store) Clear() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meta, s.unflushed = meta{Format: s.meta.Format}, nil
	return s.update(func(tx *bolt.Tx) error {
		for _, name := range []string{rowBucket, runBucket, arrayBucket, timeBucket, userBucket, dayBucket} {
			if err := tx.DeleteBucket([]byte(name)); err != nil {
				return err
			}
		}
		return write(tx, s.meta, nil)
	})
}

// Flush writes and syncs what has gathered. If that fails, the rows wait for the next flush.
func (s *Store) Flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	m, rows, dirty := s.meta, s.unflushed, s.dirty
	s.dirty = false
	s.mu.Unlock()
	if !dirty {
		return nil
	}
	err := s.update(func(tx *bolt.Tx) error { return write(tx, m, rows) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.dirty = true
		return fmt.Errorf("writing history: %w", err)
	}
	s.unflushed = append([]state.Row(nil), s.unflushed[len(rows):]...)
	return nil
}

func key(numbers ...uint64) []byte {
	k := make([]byte, 0, 8*len(numbers))
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

// numberAt reads the i-th number of a key or value.
func numberAt(k []byte, i int) uint64 { return binary.BigEndian.Uint64(k[8*i:]) }

func seconds(t time.Time) uint64 { return uint64(max(0, t.Unix())) }

func dayOf(t time.Time) uint64 { return seconds(t) / 86400 }

func encode(row state.Row) []byte {
	body := wire.Marshal(row)
	return append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...)
}

// decode reads a stored row. A damaged one joins the gap, so that another replica's copy replaces it.
func (s *Store) decode(number uint64, value []byte) (row state.Row, err error) {
	if len(value) > 4 && binary.BigEndian.Uint32(value) == crc32.ChecksumIEEE(value[4:]) {
		return row, wire.Unmarshal(value[4:], &row)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.meta.Gap, s.dirty = s.meta.Gap.join(Range{number - 1, number}), true
	return row, fmt.Errorf("%w at row %d, which is being fetched from another node if there is one", ErrDamaged, number)
}
