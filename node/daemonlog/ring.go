package daemonlog

import (
	"bytes"
	"sync"
)

// maxLine is where a line is cut, so that a single one cannot push all others out of a ring.
const maxLine = 16 << 10

// ring keeps the latest lines that were written to it. It takes memory only as it fills.
type ring struct {
	maxBytes int

	mu    sync.Mutex
	lines [][]byte // The oldest comes first.
	size  int      // It is the sum of the lines' lengths.
}

// Write takes one whole line, as a handler of package slog writes it.
func (r *ring) Write(line []byte) (int, error) {
	kept := bytes.Clone(line[:min(len(line), maxLine)])
	if len(line) > maxLine {
		kept = append(kept, "...\n"...)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, kept)
	r.size += len(kept)
	for r.size > r.maxBytes {
		r.size -= len(r.lines[0])
		r.lines[0] = nil
		r.lines = r.lines[1:]
	}
	return len(line), nil
}

func (r *ring) contents() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Join(r.lines, nil)
}
