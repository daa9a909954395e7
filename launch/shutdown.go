package launch

import (
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/job"
)

// A machine that shuts down sends TERM to the supervisor and to the jobs' processes together, in no
// set order. The result of a step that failed therefore waits a moment before it counts as the step's own.
const (
	waitAfterTerm = time.Second
	// waitAfterFailure is for a task that handles TERM, or that fails because its child was terminated.
	waitAfterFailure = 100 * time.Millisecond
)

func (s *supervisor) shutdownCause() *job.Cause { return lostWith(s.node, "it was shut down") }

// shutdownWait is how long an exit that nobody asked for waits to see whether the node is being shut down.
func shutdownWait(exit job.Exit) time.Duration {
	switch exit.Status() {
	case 0:
		return 0
	case 128 + int(unix.SIGTERM), 128 + int(unix.SIGHUP):
		return waitAfterTerm
	}
	return waitAfterFailure
}

// stopIfShuttingDown does not wait for the supervisor's main loop to act on the signal.
func (r *run) stopIfShuttingDown() {
	if r.shuttingDown.Err() != nil {
		r.kill(r.shutdownCause())
	}
}

// blameShutdown follows the step's last process. If its tasks failed as the node was shut down, that becomes its cause.
func (s *step) blameShutdown() {
	r := s.run
	var wait time.Duration
	s.change(func() {
		// A rank that is terminated takes the others with it, which is not yet a reason to blame it.
		if s.cause == nil || s.cause.Kind == job.ByTask && s.shutdownWait == waitAfterTerm {
			wait = s.shutdownWait
		}
	})
	if wait == 0 || wake.After(r.shuttingDown, wait) {
		return
	}
	r.kill(r.shutdownCause())
	s.change(func() {
		s.cause = r.shutdownCause()
		s.announce(s.cause)
	})
}
