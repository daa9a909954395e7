// Package raftlog keeps raft's log and vote on disk.
//
// Unlike a B-tree store it checksums every entry and needs one sync for a batch,
// which the caller may overlap with replication: an entry is safe only once
// [Log.Sync] has covered it. A write that a crash cut short is dropped at the
// next [Open]; anything else that is wrong is reported as [ErrDamaged].
package raftlog

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"skerry/internal/durable"
)

// ErrDamaged means that the disk does not hold what was written to it.
var ErrDamaged = errors.New("damaged")

// Log is a run of consecutive entries in append-only files.
type Log struct {
	dir    string
	synced atomic.Uint64

	// syncMu is held while syncing or removing files, and is taken before mu.
	syncMu  sync.Mutex
	syncErr error // Kept, because after one failure the kernel may report a false success.

	mu       sync.RWMutex
	segments []*segment
	short    bool // The disk had no room for the reserve, when that was last asked for.
}

// Open reads and checks the log in dir. The entries up to safe are known to have been synced,
// so none of them can be a write that a crash cut short.
func Open(dir string, safe uint64) (*Log, error) {
	paths, err := segmentPaths(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir}
	for i, path := range paths {
		synced := uint64(math.MaxUint64) // Only the newest file may have a torn end.
		if i == len(paths)-1 {
			synced = safe
		}
		if err := l.load(path, synced); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	l.synced.Store(l.last())
	// A killed process may have left a new file's name in the page cache only.
	if err := durable.SyncDir(dir); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// segmentPaths lists the log's files, oldest first.
func segmentPaths(dir string) ([]string, error) {
	files, err := os.ReadDir(dir)
	var paths []string
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".log" {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, err
}

func (l *Log) load(path string, safe uint64) error {
	s, err := openSegment(path, safe)
	if s == nil {
		return err
	}
	if len(l.segments) > 0 && s.first != l.tail().next() {
		_ = s.file.Close()
		return fmt.Errorf("the log before %s is %w: entry %d is missing", path, ErrDamaged, l.tail().next())
	}
	l.segments = append(l.segments, s)
	return err
}

func (l *Log) tail() *segment { return l.segments[len(l.segments)-1] }

func (l *Log) last() uint64 {
	if len(l.segments) == 0 || l.tail().next() == l.segments[0].first {
		return 0
	}
	return l.tail().next() - 1
}

// FirstIndex is the index of the oldest entry, or 0 if there is none.
func (l *Log) FirstIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.last() == 0 {
		return 0, nil
	}
	return l.segments[0].first, nil
}

// LastIndex is the index of the newest entry, or 0 if there is none.
func (l *Log) LastIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.last(), nil
}

// GetLog reads and checks one entry.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].next() > index })
	if i == len(l.segments) || index < l.segments[i].first {
		return raft.ErrLogNotFound
	}
	s := l.segments[i]
	start := s.bounds[index-s.first]
	end := s.bounds[index-s.first+1]
	record := make([]byte, end-start)
	if _, err := s.file.ReadAt(record, start); err != nil {
		return fmt.Errorf("reading entry %d: %w", index, err)
	}
	read, _, ok := readRecord(record)
	if !ok || read.Index != index {
		return fmt.Errorf("entry %d in %s is %w", index, s.file.Name(), ErrDamaged)
	}
	*entry = read
	return nil
}

// Append writes consecutive entries without syncing them. If they do not follow
// the last entry, as after a snapshot has been installed, they replace the log.
// Only one goroutine may append at a time.
func (l *Log) Append(entries []*raft.Log) error {
	first := entries[0].Index
	l.mu.RLock()
	follows := len(l.segments) > 0 && l.tail().next() == first
	full := follows && l.tail().end() >= segmentSize && !l.short
	l.mu.RUnlock()
	var err error
	if !follows {
		err = l.DeleteRange(0, math.MaxUint64)
	} else if full {
		err = l.Sync(first - 1) // Only the newest file may have a torn end.
	}
	if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 || full {
		if err := l.addSegment(first); err != nil {
			return err
		}
	}
	s := l.tail()
	var records []byte
	bounds := s.bounds
	for _, entry := range entries {
		records = appendRecord(records, entry, l.synced.Load())
		bounds = append(bounds, s.end()+int64(len(records)))
	}
	if err := s.write(records); err != nil {
		return err
	}
	s.bounds = bounds
	return nil
}

// addSegment starts the next file. If the disk has no room for that one's reserve, the last file goes on instead.
func (l *Log) addSegment(first uint64) error {
	s, err := createSegment(l.dir, first)
	if outOfRoom(err) && len(l.segments) > 0 {
		l.short = true
		return nil
	} else if err != nil {
		return err
	}
	l.short = s.reserve() != nil
	if len(l.segments) > 0 {
		if l.short {
			return s.remove()
		}
		_ = l.tail().file.Truncate(l.tail().size) // This only frees its reserve.
	}
	l.segments = append(l.segments, s)
	return nil
}

// Reserve has the file system set room aside for the next few MiB of entries, which can then be
// appended however full the disk becomes. It reports whether there was room for that.
func (l *Log) Reserve() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.short = len(l.segments) > 0 && l.tail().reserve() != nil
	return !l.short
}

// Synced is the last index that is safe on disk.
func (l *Log) Synced() uint64 { return l.synced.Load() }

// Sync returns once the entries up to index are safe. Callers share syncs.
func (l *Log) Sync(index uint64) error {
	if index <= l.synced.Load() {
		return nil
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.RLock()
	last := l.last()
	segments := l.segments
	l.mu.RUnlock()
	if l.syncErr != nil || min(index, last) <= l.synced.Load() {
		return l.syncErr
	}
	if err := segments[len(segments)-1].sync(); err != nil {
		l.syncErr = fmt.Errorf("syncing the log in %s: %w", l.dir, err)
		return l.syncErr
	}
	l.synced.Store(last)
	return nil
}

// DeleteRange drops the newest entries exactly, or the oldest by whole files, so that some may stay.
func (l *Log) DeleteRange(from, to uint64) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if to >= l.last() {
		return l.dropFrom(from)
	}
	for l.segments[0].next()-1 <= to {
		oldest := l.segments[0]
		l.segments = l.segments[1:]
		if err := oldest.remove(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) dropFrom(index uint64) error {
	defer func() { l.synced.Store(min(l.synced.Load(), l.last())) }()
	for len(l.segments) > 0 {
		newest := l.tail()
		if newest.first < index {
			return newest.cut(min(index, newest.next()))
		}
		l.segments = l.segments[:len(l.segments)-1]
		if err := newest.remove(); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the files without syncing them.
func (l *Log) Close() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	for _, s := range l.segments {
		err = errors.Join(err, s.file.Close())
	}
	l.segments = nil
	l.syncErr = os.ErrClosed
	return err
}
