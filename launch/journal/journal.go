package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"skerry/internal/wake"
)

// Urgency says when a record is written.
type Urgency int

const (
	// Now writes a record at once. Those that arrive during one sync share the next.
	Now Urgency = iota
	// Soon lets a record wait for up to soonDelay, so that it can share the write and the sync of another.
	Soon
)

const soonDelay = 20 * time.Millisecond

// Journal is a journal that its supervisor has open. No method but Close waits for the disk: one goroutine, which
// Open starts and Close stops, does all the writing.
type Journal struct {
	disk     disk
	name     string
	log      *slog.Logger
	flushDue chan struct{} // It has a token when the writer should flush.
	timer    *time.Timer   // It puts that token there for records that are to be written Soon.
	stopped  chan struct{} // It is closed when the writer has returned.

	// mu guards the fields below. It is never held during I/O or a callback.
	mu            sync.Mutex
	state         state         // It includes the pending records.
	pending       []byte        // These frames have yet to be written.
	callbacks     []func(error) // The next flush calls these.
	closing       bool
	flushingSince time.Time // It is zero between flushes.

	// Only the writer uses these.
	file *file // It is nil when the next flush has to write a new file.
	room int   // The next new file gets this much free space.
}

// Open reads a journal and starts its writer. It refuses a damaged file: only the daemon knows what may have been
// lost with it, so the daemon makes the repair.
func (s Store) Open(name string, log *slog.Logger) (*Journal, error) {
	runs, intact, err := s.read(name)
	if err != nil {
		return nil, err
	}
	if !intact {
		return nil, fmt.Errorf("the file %s is damaged; restart the daemon, which repairs it", name)
	}
	// A supervisor that was killed may have left results that are only in the page cache, and they will be reported.
	if err := errors.Join(s.disk.SyncFile(name), s.disk.SyncDir()); err != nil {
		return nil, err
	}
	j := &Journal{
		disk:     s.disk,
		name:     name,
		log:      log,
		flushDue: make(chan struct{}, 1),
		stopped:  make(chan struct{}),
		state:    runs,
		room:     minRoom,
	}
	j.timer = time.AfterFunc(soonDelay, func() { wake.Nudge(j.flushDue) })
	j.timer.Stop()
	go j.flushUntilClosed()
	return j, nil
}

// Add appends a record. If done is not nil, the record is synced, and done is called once it is on disk or has failed
// to get there. Callbacks are called in the order in which they were given, and must not block.
func (j *Journal) Add(record Record, urgency Urgency, done func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if urgency == Now {
		wake.Nudge(j.flushDue)
	} else if len(j.pending) == 0 {
		j.timer.Reset(soonDelay)
	}
	j.state.add(&record)
	j.pending = appendFrame(j.pending, &record)
	if done != nil {
		j.callbacks = append(j.callbacks, done)
	}
}

// Summarize calls done with the sum of the records so far, after their callbacks and before those of later records.
func (j *Journal) Summarize(done func(Summary)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	summary := j.state.summary()
	j.callbacks = append(j.callbacks, func(error) { done(summary) })
	wake.Nudge(j.flushDue)
}

// Runs lists the runs on record.
func (j *Journal) Runs() []RunStatus {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.state.statuses()
}

// StalledFor is how long the flush that is under way has taken, or zero if there is none.
func (j *Journal) StalledFor() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.flushingSince.IsZero() {
		return 0
	}
	return time.Since(j.flushingSince)
}

// Close returns once the pending records have been written.
func (j *Journal) Close() {
	j.mu.Lock()
	j.closing = true
	j.mu.Unlock()
	wake.Nudge(j.flushDue)
	<-j.stopped
}

// batch is the work of one flush.
type batch struct {
	frames    []byte
	callbacks []func(error)
	last      bool // The journal is being closed.
	// rewrite says that the frames do not fit in the file. A new one gets the records, which include them.
	rewrite bool
	records []Record
}

func (j *Journal) flushUntilClosed() {
	defer close(j.stopped)
	defer j.closeFile()
	for range j.flushDue {
		b := j.beginFlush()
		err := j.write(b)
		if err != nil {
			// Nothing is known of the file any more. The next flush writes a new one, as small as can be.
			j.closeFile()
			j.room = minRoom
			err = fmt.Errorf("it cannot keep its record of jobs: %w", err)
			j.log.Error("writing the journal", "error", err)
		}
		j.endFlush()
		for _, done := range b.callbacks {
			done(err)
		}
		if b.last {
			return
		}
	}
}

func (j *Journal) beginFlush() batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	b := batch{frames: j.pending, callbacks: j.callbacks, last: j.closing}
	j.pending = nil
	j.callbacks = nil
	j.timer.Stop()
	j.flushingSince = time.Now()
	if len(b.frames) > 0 && (j.file == nil || !j.file.fits(b.frames)) {
		b.rewrite = true
		b.records = j.state.records()
	}
	return b
}

func (j *Journal) endFlush() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.flushingSince = time.Time{}
}

func (j *Journal) write(b batch) error {
	if b.rewrite {
		return j.rewrite(b.records)
	}
	if len(b.frames) == 0 {
		return nil
	}
	if err := j.file.append(b.frames); err != nil {
		return err
	}
	if len(b.callbacks) == 0 && !b.last { // Nobody waits for these records.
		return nil
	}
	return j.file.sync()
}

func (j *Journal) rewrite(records []Record) (err error) {
	j.closeFile()
	j.file, err = createFile(j.disk, j.name, records, j.room)
	j.room = min(2*j.room, maxRoom)
	return err
}

func (j *Journal) closeFile() {
	if j.file != nil {
		_ = j.file.Close() // What mattered has been synced, or has already failed.
		j.file = nil
	}
}
