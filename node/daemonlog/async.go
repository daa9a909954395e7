package daemonlog

import (
	"io"
	"log/slog"
	"sync"
	"time"

	"skerry/internal/wake"
)

const (
	// maxQueued bounds the bytes that wait for a slow output. Past it, new lines are left out and counted.
	maxQueued = 4 << 20
	// closeTimeout is how long a daemon that exits waits for its last lines to be written.
	closeTimeout = 2 * time.Second
)

// asyncWriter passes lines on to an output without ever waiting for it. One goroutine does the writing, until close.
type asyncWriter struct {
	output  io.Writer
	changed chan struct{} // It wakes the goroutine.
	done    chan struct{} // It is closed when the goroutine has ended.

	mu      sync.Mutex // It guards the fields below, and is never held during a write to the output.
	queued  []byte
	dropped int
	closed  bool
}

func newAsyncWriter(output io.Writer) *asyncWriter {
	w := &asyncWriter{output: output, changed: make(chan struct{}, 1), done: make(chan struct{})}
	go w.run()
	return w
}

// Write takes one whole line.
func (w *asyncWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queued)+len(line) > maxQueued {
		w.dropped++
	} else {
		w.queued = append(w.queued, line...)
	}
	wake.Nudge(w.changed)
	return len(line), nil
}

func (w *asyncWriter) run() {
	defer close(w.done)
	direct := slog.New(slog.NewTextHandler(w.output, nil))
	for range w.changed {
		lines, dropped, closed := w.take()
		if len(lines) > 0 {
			_, _ = w.output.Write(lines) // There is nowhere to report a failure of the log.
		}
		if dropped > 0 {
			direct.Error("lines were left out of the log, as standard error was too slow", "lines", dropped)
		}
		if closed {
			return
		}
	}
}

// take empties the queue.
func (w *asyncWriter) take() (lines []byte, dropped int, closed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	lines = w.queued
	dropped = w.dropped
	w.queued = nil
	w.dropped = 0
	return lines, dropped, w.closed
}

func (w *asyncWriter) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	wake.Nudge(w.changed)
	select {
	case <-w.done:
	case <-time.After(closeTimeout):
	}
}
