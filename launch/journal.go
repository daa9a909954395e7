package launch

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"skerry/internal/wake"
)

// lazyDelay is how long an entry that is in no hurry waits for company.
const lazyDelay = 20 * time.Millisecond

// journal keeps the record on disk. Entries that arrive during one sync share the next.
type journal struct {
	disk    disk
	name    string
	log     *slog.Logger
	work    chan struct{}
	lazy    *time.Timer
	stopped chan struct{}

	mu           sync.Mutex
	record       record
	pending      []byte
	waiting      []func(error)
	closing      bool
	writingSince time.Time // Zero between commits.

	// Only the committing goroutine uses these.
	file *journalFile // Nil when the next commit must rewrite it.
	room int
}

// openJournal refuses a damaged file. Only the daemon knows what may be lost with it, so it makes the repair.
func openJournal(d disk, name string, log *slog.Logger) (*journal, error) {
	rec, intact, err := readJournal(d, name)
	if err != nil {
		return nil, err
	}
	if !intact {
		return nil, fmt.Errorf("the file %s is damaged; restart the daemon, which repairs it", name)
	}
	// A supervisor that was killed may have left results that are only in the page cache, and they will be reported.
	if err := errors.Join(d.Sync(name), d.Sync(".")); err != nil {
		return nil, err
	}
	j := &journal{
		disk: d, name: name, log: log, record: rec, room: minRoom,
		work: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	j.lazy = time.AfterFunc(time.Hour, func() { wake.Nudge(j.work) })
	go j.commitAll()
	return j, nil
}

// add changes the record. Unless it is nil, then is called once the entry is on
// disk or has failed to get there. Those calls keep their order and must not block.
func (j *journal) add(e entry, hurry bool, then func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.pending) == 0 && !hurry {
		j.lazy.Reset(lazyDelay)
	}
	j.record.apply(&e)
	j.pending = appendFrame(j.pending, &e)
	if then != nil {
		j.waiting = append(j.waiting, then)
	}
	if hurry {
		wake.Nudge(j.work)
	}
}

// snapshot calls then with the record as it is now, in its turn among the calls of add.
func (j *journal) snapshot(then func([]entry)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.record.entries()
	j.waiting = append(j.waiting, func(error) { then(entries) })
	wake.Nudge(j.work)
}

func (j *journal) close() {
	j.mu.Lock()
	j.closing = true
	j.mu.Unlock()
	wake.Nudge(j.work)
	<-j.stopped
}

// stalledFor is how long the commit that is under way has taken.
func (j *journal) stalledFor() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.writingSince.IsZero() {
		return 0
	}
	return time.Since(j.writingSince)
}

func (j *journal) commitAll() {
	defer close(j.stopped)
	defer j.closeFile()
	for range j.work {
		if closing := j.commit(); closing {
			return
		}
	}
}

func (j *journal) commit() (closing bool) {
	j.mu.Lock()
	frames := j.pending
	waiting := j.waiting
	closing = j.closing
	j.pending = nil
	j.waiting = nil
	j.lazy.Stop()
	j.writingSince = time.Now()
	rewrite := len(frames) > 0 && !j.file.fits(frames)
	var whole []entry
	if rewrite {
		whole = j.record.entries()
	}
	j.mu.Unlock()

	var err error
	if rewrite {
		err = j.rewrite(whole)
	} else if len(frames) > 0 {
		err = j.file.append(frames, len(waiting) > 0 || closing)
	}
	if err != nil {
		j.closeFile()
		j.room = minRoom
		err = fmt.Errorf("it cannot keep its record of jobs: %w", err)
		j.log.Error("writing the journal", "error", err)
	}

	j.mu.Lock()
	j.writingSince = time.Time{}
	j.mu.Unlock()
	for _, then := range waiting {
		then(err)
	}
	return closing
}

func (j *journal) rewrite(entries []entry) (err error) {
	j.closeFile()
	j.file, err = writeJournal(j.disk, j.name, entries, j.room)
	j.room = min(2*j.room, maxRoom)
	return err
}

func (j *journal) closeFile() {
	if j.file != nil {
		_ = j.file.Close() // What mattered has been synced, or has already failed.
		j.file = nil
	}
}
