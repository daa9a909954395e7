package launch

import (
	"time"

	"golang.org/x/sys/unix"
)

// BootClock is the time since boot, sleep included. It never steps, and all processes of a node agree on it.
func BootClock() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		panic(err) // Every kernel that Go runs on has this clock.
	}
	return time.Duration(now.Nano())
}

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
	w.before, w.since = w.elapsed(), time.Time{}
	if !paused {
		w.since = time.Now()
	}
}
