// Package joblog writes a line to the leader's log when a job starts, and one when it ends.
//
// The leader calls [Log.Note] for each change to a job while it holds the state's lock, and one entry may change
// hundreds of thousands of jobs. So Note only queues a pointer to the job, in a bounded queue, and [Log.Run] writes
// the lines a moment later. The waiting elements of an array that end in that moment get one line between them.
//
// A line has no text that a user chose, such as a job's name or its command line.
package joblog

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/state"
)

const (
	// maxQueued bounds the lines that wait. Past it, lines are left out, and a warning says how many.
	maxQueued = 10_000
	// batchTime is how long lines gather before they are written.
	batchTime = 200 * time.Millisecond
)

// Log is the lines that have yet to be written.
type Log struct {
	log    *slog.Logger
	queued chan struct{} // It wakes Run.

	mu    sync.Mutex // It guards batch, and is never held while a line is written.
	batch batch
}

// batch is the lines that have gathered since the last were written.
type batch struct {
	lines   []*line
	summed  map[arrayEnd]*line // These are those of lines to which more elements may be added.
	dropped int
}

// arrayEnd is what the elements that share a line have in common.
type arrayEnd struct {
	array job.ID
	state job.State
	cause job.CauseKind
}

// New returns a Log that writes to log while Run runs.
func New(log *slog.Logger) *Log { return &Log{log: log, queued: make(chan struct{}, 1)} }

// Note queues a line if a change starts or ends a run of a job. It never waits for the log.
func (l *Log) Note(change state.Change) {
	next := lineFor(change)
	if next == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.batch.add(next)
	wake.Nudge(l.queued)
}

func (b *batch) add(next *line) {
	end, summable := next.arrayEnd()
	if first := b.summed[end]; summable && first != nil {
		first.records++
		first.elements += next.elements
		return
	}
	if len(b.lines) >= maxQueued {
		b.dropped++
		return
	}
	b.lines = append(b.lines, next)
	if summable {
		if b.summed == nil {
			b.summed = map[arrayEnd]*line{}
		}
		b.summed[end] = next
	}
}

// Run writes the queued lines until ctx ends. The caller calls Flush after the last Note.
func (l *Log) Run(ctx context.Context) {
	for {
		select {
		case <-l.queued:
		case <-ctx.Done():
			return
		}
		wake.After(ctx, batchTime)
		l.Flush()
	}
}

// Flush writes the queued lines, each with the time at which it was noted.
func (l *Log) Flush() {
	l.mu.Lock()
	due := l.batch
	l.batch = batch{}
	l.mu.Unlock()

	ctx := context.Background()
	if !l.log.Enabled(ctx, slog.LevelInfo) {
		return
	}
	for _, line := range due.lines {
		_ = l.log.Handler().Handle(ctx, line.record()) // There is nowhere to report a failure of the log.
	}
	if due.dropped > 0 {
		l.log.Warn("too many jobs started or ended at once to log them all; sacct lists them", "omitted", due.dropped)
	}
}
