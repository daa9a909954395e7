package supervisor

import "time"

// stopwatch counts a run's running time on the monotonic clock. It is paused while the run is suspended.
type stopwatch struct {
	counted time.Duration // It is the time up to since.
	since   time.Time     // It is zero while the stopwatch is paused.
}

func startStopwatch(elapsed time.Duration) stopwatch {
	return stopwatch{counted: elapsed, since: time.Now()}
}

func (w *stopwatch) elapsed() time.Duration {
	if w.since.IsZero() {
		return w.counted
	}
	return w.counted + time.Since(w.since)
}

func (w *stopwatch) setPaused(paused bool) {
	w.counted = w.elapsed()
	w.since = time.Time{}
	if !paused {
		w.since = time.Now()
	}
}
