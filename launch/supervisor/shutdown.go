package supervisor

// A machine that shuts down sends TERM to the supervisor and to the jobs' processes together, in no set order. A job
// that dies of that has not failed: it was lost with the node, and may run again. So the result of a step that failed
// waits a moment, to see whether the supervisor gets its TERM too.

import (
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/job"
)

const (
	// waitAfterTerm is for a task that died of TERM or HUP.
	waitAfterTerm = time.Second
	// waitAfterFailure is for a task that may have handled TERM, or failed because its child was terminated.
	waitAfterFailure = 100 * time.Millisecond
)

func (s *supervisor) shutdownCause() *job.Cause {
	return &job.Cause{Kind: job.ByNodeLoss, Node: s.self.Node, Detail: "it was shut down"}
}

// shutdownWaitAfter is how long an exit that nobody asked for waits to see whether the node is being shut down.
func shutdownWaitAfter(exit job.Exit) time.Duration {
	switch exit.Status() {
	case 0:
		return 0
	case 128 + int(unix.SIGTERM), 128 + int(unix.SIGHUP):
		return waitAfterTerm
	}
	return waitAfterFailure
}

// killIfShuttingDown does not wait for the supervisor's main loop to act on the signal.
func (r *run) killIfShuttingDown() {
	if r.sup.shuttingDown.Err() != nil {
		r.kill(r.sup.shutdownCause())
	}
}

// blameShutdown follows the step's last process. If its tasks failed as the node was shut down, that becomes its cause.
func (s *step) blameShutdown() {
	r := s.run
	wait := s.resultDelay()
	if wait == 0 {
		return
	}
	if stillUp := wake.After(r.sup.shuttingDown, wait); stillUp {
		return
	}
	r.kill(r.sup.shutdownCause())
	r.mu.Lock()
	defer r.mu.Unlock()
	s.cause = r.sup.shutdownCause()
	s.announceStopLocked(s.cause)
}

// resultDelay is how long the step's result has to wait. That of a step which was stopped on purpose does not.
func (s *step) resultDelay() time.Duration {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.cause == nil {
		return s.shutdownWait
	}
	// A rank that is terminated takes the others with it, which is not yet a reason to blame it.
	if s.cause.Kind == job.ByTask && s.shutdownWait == waitAfterTerm {
		return s.shutdownWait
	}
	return 0
}
