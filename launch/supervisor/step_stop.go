package supervisor

// This file stops a step, and gives its processes their time to exit before they are killed.

import (
	"cmp"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

const (
	// defaultKillWait is the time between TERM and KILL if the node's settings give none.
	defaultKillWait = 30 * time.Second
	// leftoverWait is how long the processes that the tasks leave behind get to finish, such as the sed in
	// `prog > >(sed)`.
	leftoverWait = 2 * time.Second

	// Nothing tells when a cgroup has become empty, so it is polled, at intervals that double up to a bound.
	firstPollInterval       = time.Millisecond
	maxLeftoverPollInterval = time.Second / 20
	maxTermPollInterval     = time.Second / 10
)

// stopLocked has the step's goroutine send TERM and then KILL. The first cause stands.
func (s *step) stopLocked(cause *job.Cause) {
	if s.cause != nil || s.closed {
		return
	}
	s.cause = cause
	s.announceStopLocked(cause)
	if s.streams != nil {
		s.streams.Stopping()
	}
	close(s.stopped)
}

// killLocked is stopLocked with no TERM and no wait. It also hurries a step that is already stopping.
func (s *step) killLocked(cause *job.Cause) {
	if !isClosed(s.killed) {
		close(s.killed)
	}
	s.stopLocked(cause)
}

// closeUnlessStopped reports whether the step has ended by itself. If so, nothing can give it a cause any more.
func (s *step) closeUnlessStopped() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.closed = s.cause == nil
	return s.closed
}

func (s *step) close() {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.closed = true
}

// awaitLeftovers waits for the processes that the tasks have left behind, and reports whether any remain.
// Time that the job spends suspended does not count.
func (s *step) awaitLeftovers() (remain bool) {
	deadline := s.run.elapsed() + leftoverWait
	interval := firstPollInterval
	for len(s.userProcesses()) > 0 {
		if isClosed(s.killed) || s.run.elapsed() >= deadline {
			return true
		}
		select {
		case <-time.After(interval):
		case request := <-s.requests():
			s.handleRequest(request)
		}
		interval = min(2*interval, maxLeftoverPollInterval)
	}
	return false
}

// terminate sends TERM to a step that has been stopped. It returns when all its processes have exited, or their time
// is up.
func (s *step) terminate() {
	if isClosed(s.killed) {
		return
	}
	if s.errorFile != nil {
		s.errorFile.flush() // The cause should come before the program's last words.
	}
	s.signalUserProcesses(unix.SIGTERM)
	if s.spec.Options.Terminal != nil && s.cause.Kind == job.ByOwnerDeath { // An interactive shell ignores TERM.
		s.signalUserProcesses(unix.SIGHUP)
	}
	s.signalUserProcesses(unix.SIGCONT) // A stopped process could not handle those.

	timeUp := time.After(s.run.killWait())
	interval := firstPollInterval
	for {
		var poll <-chan time.Time
		if !s.hasActive() { // Until then, the exit of each task wakes this loop.
			if len(s.userProcesses()) == 0 {
				return
			}
			poll = time.After(interval)
		}
		select {
		case <-s.changed:
		case <-poll:
		case request := <-s.requests():
			s.handleRequest(request)
		case <-s.killed:
			return
		case <-timeUp:
			return
		}
		interval = min(2*interval, maxTermPollInterval)
	}
}

// killWait is the time between TERM and KILL.
func (r *run) killWait() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.deadlines.killWait, r.host.KillWait, defaultKillWait)
}
