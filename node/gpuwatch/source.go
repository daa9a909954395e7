package gpuwatch

import (
	"context"
	"fmt"
	"time"

	"skerry/topology"
)

// readTimeout is how long a source has to answer. A driver that has to wake eight cards takes several seconds.
const readTimeout = 20 * time.Second

// source is one place to read from. Only the watcher's goroutine uses its fields.
type source struct {
	name string
	// vendor is empty for the kernel's source, which is about all cards.
	vendor string
	// read is given the vendor's detected cards.
	read func(ctx context.Context, gpus []topology.GPU) report

	latest   report
	answered bool
	// began is the start of the last read, and ended its end. While a read goes on, ended is the earlier.
	began time.Time
	ended time.Time
}

// answer is a report on its way to the watcher's goroutine.
type answer struct {
	from   *source
	report report
}

func (s *source) isReading() bool { return s.began.After(s.ended) }

// isDue reports whether the next read should begin. A slow source rests for as long as it took.
func (s *source) isDue(now time.Time, interval time.Duration) bool {
	if s.isReading() {
		return false
	}
	return now.Sub(s.began) >= interval && now.Sub(s.ended) >= s.ended.Sub(s.began)
}

// begin reads on a goroutine that nothing waits for, since a hung driver could hold it for ever.
func (s *source) begin(ctx context.Context, now time.Time, gpus []topology.GPU, answers chan<- answer) {
	s.began = now
	go func() {
		timed, cancel := context.WithTimeoutCause(ctx, readTimeout, fmt.Errorf("no answer in %s", readTimeout))
		defer cancel()
		select {
		case answers <- answer{from: s, report: s.read(timed, gpus)}:
		case <-ctx.Done():
		}
	}()
}

// checkTimeout gives up on the last report while a read is overdue, and reports whether it has just done so.
func (s *source) checkTimeout(now time.Time) bool {
	failure := s.name + " does not answer"
	if !s.isReading() || now.Sub(s.began) < readTimeout || s.latest.failure == failure {
		return false
	}
	s.latest = report{failure: failure}
	return true
}
