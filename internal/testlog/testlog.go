// Package testlog records what is logged, for tests of what a log must and must not hold.
package testlog

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// awaitTimeout is far longer than any message takes, even on a busy machine.
const awaitTimeout = time.Minute

// Recorder keeps the lines of a log. Its zero value is ready for use, and it is safe for concurrent use.
type Recorder struct {
	mu    sync.Mutex
	lines []string
}

// Logger returns a logger that records every level, in slog's text form without the time.
func (r *Recorder) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: dropTime}))
}

func dropTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

// Write records one line.
func (r *Recorder) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// Lines returns the lines that contain all of the texts.
func (r *Recorder) Lines(texts ...string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := slices.Clone(r.lines)
	for _, text := range texts {
		lines = slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, text) })
	}
	return lines
}

// Warnings returns the warnings, and then the errors.
func (r *Recorder) Warnings() []string {
	return slices.Concat(r.Lines("level=WARN"), r.Lines("level=ERROR"))
}

// Await returns once a line contains all of the texts. It fails the test if none comes.
func (r *Recorder) Await(t testing.TB, texts ...string) {
	t.Helper()
	deadline := time.Now().Add(awaitTimeout)
	for len(r.Lines(texts...)) == 0 {
		if time.Now().After(deadline) {
			t.Fatalf("no line has %q in:\n%s", texts, strings.Join(r.Lines(), "\n"))
		}
		time.Sleep(2 * time.Millisecond)
	}
}
