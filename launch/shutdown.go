package launch

import (
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/job/wake"
)

// A machine that shuts down sends TERM to the supervisor and to the jobs' processes together, in no
// set order. A task's failure therefore waits a moment before it counts as the task's own.
const (
	waitAfterTerm = time.Second
	// waitAfterFailure is for a task that handles TERM, or that fails because its child was terminated.
	waitAfterFailure = 50 * time.Millisecond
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

// blameShutdown ends the run as lost with its node, if the node is being shut down or is within that time.
func (s *step) blameShutdown(within time.Duration) {
	r := s.run
	if within > 0 {
		wake.On(r.shuttingDown, s.stopped, within)
	}
	if r.shuttingDown.Err() != nil {
		r.kill(r.shutdownCause())
	}
}
