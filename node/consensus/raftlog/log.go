package raftlog

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"skerry/internal/durable"
)

// ErrDamaged means that the disk does not hold what was written to it.
var ErrDamaged = errors.New("damaged")

// Log is a series of consecutive entries. It is safe for concurrent use, but only one goroutine may append at a time.
type Log struct {
	dir    string
	synced atomic.Uint64 // This is the last index that is safe on disk.

	// deleteMu is held while files are removed, which must happen in order. It is taken first, and is a lock of its own
	// so that entries can be appended and synced while old files go.
	deleteMu sync.Mutex
	// syncMu is held while files are synced or leave the log, and guards syncErr. It is taken before mu, and is a lock
	// of its own so that entries can be read during a sync.
	syncMu sync.Mutex
	// syncErr is kept because the kernel may report a false success after one failure.
	syncErr error

	mu       sync.RWMutex // It guards the fields below.
	segments []*segment   // The oldest comes first.
	diskFull bool         // The disk had no room for the reserve, when that was last asked for.
}

// Open reads and checks the log in dir. The caller knows that the entries up to safeIndex were synced, so none of
// those can be a write that a crash cut short.
func Open(dir string, safeIndex uint64) (*Log, error) {
	l := &Log{dir: dir}
	if err := l.load(safeIndex); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Log) load(safeIndex uint64) error {
	paths, err := segmentPaths(l.dir)
	if err != nil {
		return err
	}
	for i, path := range paths {
		safeInSegment := uint64(math.MaxUint64) // All of an older segment was synced.
		if i == len(paths)-1 {
			safeInSegment = safeIndex
		}
		if err := l.loadSegment(path, safeInSegment); err != nil {
			return err
		}
	}
	l.synced.Store(l.lastIndex())
	// A killed process may have left a new file's name in the page cache only.
	return durable.SyncDir(l.dir)
}

func (l *Log) loadSegment(path string, safeIndex uint64) error {
	s, err := openSegment(path, safeIndex)
	if s == nil {
		return err
	}
	if len(l.segments) > 0 && s.firstIndex != l.newest().nextIndex() {
		_ = s.file.Close()
		return fmt.Errorf("the log before %s is %w: entry %d is missing", path, ErrDamaged, l.newest().nextIndex())
	}
	l.segments = append(l.segments, s) // Even a damaged segment is added, so that Close closes it.
	return err
}

// newest returns the segment that takes new entries. The caller holds l.mu, and knows that there is one.
func (l *Log) newest() *segment { return l.segments[len(l.segments)-1] }

// lastIndex is LastIndex for a caller that holds l.mu.
func (l *Log) lastIndex() uint64 {
	if len(l.segments) == 0 || l.newest().nextIndex() == l.segments[0].firstIndex {
		return 0
	}
	return l.newest().nextIndex() - 1
}

// FirstIndex returns the index of the oldest entry, or 0 if there is none. It never fails.
func (l *Log) FirstIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.lastIndex() == 0 {
		return 0, nil
	}
	return l.segments[0].firstIndex, nil
}

// LastIndex returns the index of the newest entry, or 0 if there is none. It never fails.
func (l *Log) LastIndex() (uint64, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.lastIndex(), nil
}

// segmentWith returns nil if the log lacks the entry. The caller holds l.mu.
func (l *Log) segmentWith(index uint64) *segment {
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].nextIndex() > index })
	if i == len(l.segments) || index < l.segments[i].firstIndex {
		return nil
	}
	return l.segments[i]
}

// Stub returns an entry with only its index, term and type, and reads nothing from the disk.
func (l *Log) Stub(index uint64) (raft.Log, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	s := l.segmentWith(index)
	if s == nil {
		return raft.Log{}, raft.ErrLogNotFound
	}
	kind := s.kinds[index-s.firstIndex]
	return raft.Log{Index: index, Term: kind.term, Type: kind.logType}, nil
}

// CountNewest returns how many of the newest entries fit in so many bytes.
func (l *Log) CountNewest(room int64) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	count := 0
	for _, s := range slices.Backward(l.segments) {
		firstFitting, _ := slices.BinarySearch(s.offsets, s.usedSize()-room)
		count += len(s.kinds) - firstFitting
		room -= s.usedSize()
		if room <= 0 {
			break
		}
	}
	return uint64(count)
}

// GetLog reads and checks one entry.
func (l *Log) GetLog(index uint64, entry *raft.Log) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	s := l.segmentWith(index)
	if s == nil {
		return raft.ErrLogNotFound
	}
	read, err := s.read(index)
	if err != nil {
		return err
	}
	*entry = read
	return nil
}

// Append writes consecutive entries without syncing them. If they do not follow the last entry, as after a snapshot has
// been installed, they replace the log.
func (l *Log) Append(entries []*raft.Log) error {
	firstIndex := entries[0].Index
	l.mu.RLock()
	follows := len(l.segments) > 0 && l.newest().nextIndex() == firstIndex
	rotate := follows && l.newest().usedSize() >= segmentSize && !l.diskFull
	l.mu.RUnlock()

	if !follows {
		if err := l.DeleteRange(0, math.MaxUint64); err != nil {
			return err
		}
	}
	if rotate {
		// Open relies on every segment but the newest being whole.
		if err := l.Sync(); err != nil {
			return err
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 || rotate {
		if err := l.addSegment(firstIndex); err != nil {
			return err
		}
	}
	return l.newest().append(entries, l.synced.Load())
}

// addSegment begins the next file. If the disk has no room for that file and its reserve, the newest one goes on
// instead, since it still has a reserve. The caller holds l.mu.
func (l *Log) addSegment(firstIndex uint64) error {
	hasOlder := len(l.segments) > 0
	s, err := createSegment(l.dir, firstIndex)
	if IsDiskFull(err) && hasOlder {
		l.diskFull = true
		return nil
	}
	if err != nil {
		return err
	}
	l.diskFull = s.reserve() != nil
	if hasOlder {
		if l.diskFull {
			return s.remove()
		}
		l.newest().releaseReserve()
	}
	l.segments = append(l.segments, s)
	return nil
}

// Reserve has the file system set room aside for the next few MiB of entries, which can then be appended however full
// the disk becomes. It reports whether there was room for that.
func (l *Log) Reserve() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.diskFull = false
	if len(l.segments) > 0 {
		l.diskFull = l.newest().reserve() != nil
	}
	return !l.diskFull
}

// SyncedIndex returns the last index that is safe on disk.
func (l *Log) SyncedIndex() uint64 { return l.synced.Load() }

// Sync returns once all the entries that have been appended are safe on disk.
func (l *Log) Sync() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if l.syncErr != nil {
		return l.syncErr
	}
	l.mu.RLock()
	lastIndex := l.lastIndex()
	segments := l.segments
	l.mu.RUnlock()
	if lastIndex <= l.synced.Load() {
		return nil
	}
	if err := segments[len(segments)-1].sync(); err != nil {
		l.syncErr = fmt.Errorf("syncing the log in %s: %w", l.dir, err)
		return l.syncErr
	}
	l.synced.Store(lastIndex)
	return nil
}

// DeleteRange drops either the newest entries or the oldest, which is all that raft asks for. It drops the oldest only
// by whole segments, so some of those may stay.
func (l *Log) DeleteRange(from, to uint64) error {
	l.deleteMu.Lock()
	defer l.deleteMu.Unlock()
	if last, _ := l.LastIndex(); to < last {
		return l.dropUpTo(to)
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.dropFrom(from)
	l.synced.Store(min(l.synced.Load(), l.lastIndex()))
	return err
}

// dropUpTo removes the segments that hold nothing after index. That is less than the last index, so one stays.
// The caller holds only l.deleteMu, since removing a file can take a tenth of a second.
func (l *Log) dropUpTo(index uint64) error {
	for oldest := l.takeOldest(index); oldest != nil; oldest = l.takeOldest(index) {
		if err := oldest.remove(); err != nil {
			return err
		}
	}
	return nil
}

// takeOldest takes the oldest segment out of the log, or returns nil if that holds an entry after index.
func (l *Log) takeOldest(index uint64) *segment {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	oldest := l.segments[0]
	if oldest.nextIndex()-1 > index {
		return nil
	}
	l.segments = l.segments[1:]
	return oldest
}

// dropFrom removes the entry at index and all later ones. It goes from the end, so that a crash leaves no gap.
func (l *Log) dropFrom(index uint64) error {
	for len(l.segments) > 0 {
		newest := l.newest()
		if newest.firstIndex < index {
			return newest.truncate(min(index, newest.nextIndex()))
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
	l.deleteMu.Lock()
	defer l.deleteMu.Unlock()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	var errs []error
	for _, s := range l.segments {
		errs = append(errs, s.file.Close())
	}
	l.segments = nil
	l.syncErr = os.ErrClosed
	return errors.Join(errs...)
}
