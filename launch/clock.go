package launch

import (
	"time"
)

// stopwatch counts running time on the monotonic clock.
type stopwatch struct {
	before time.Duration
	since  time.Time // Zero while paused.
}

func (w *stopwatch) elapsed() time.Duration {
	if w.since.IsZero() {
		return w.before
	}
	return w.before + time.Since(w.since)
}

func (w *stopwatch) setPaused(paused bool) {
	w.before = w.elapsed()
	w.since = time.Time{}
	if !paused {
		w.since = time.Now()
	}
}
