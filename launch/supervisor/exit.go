package supervisor

// This file decides when the supervisor exits.

import (
	"slices"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/launch/protocol"
)

const (
	// relayCheckInterval is how often an idle supervisor asks whether the relay still needs it.
	relayCheckInterval = time.Second
	// windDownTimeout is how long a daemon that is leaving waits for clean-ups and last output.
	windDownTimeout = 2 * time.Second
)

// awaitIdle is the main goroutine's loop. It returns when there is no work, and no daemon that could bring any.
// At a shutdown it kills every run, and returns when the work is done.
func (s *supervisor) awaitIdle() {
	firstDaemonOverdue := time.After(protocol.Timeout)
	shutdown := s.shuttingDown.Done()
	var shuttingDown bool
	var checkRelay <-chan time.Time
	for {
		select {
		case <-s.activity.maybeIdle:
		case <-checkRelay:
		case <-firstDaemonOverdue:
			s.activity.stopExpectingDaemon()
		case <-shutdown:
			shutdown = nil
			shuttingDown = true
			for _, r := range s.registry.ownRuns() {
				r.kill(s.shutdownCause())
			}
		}
		if !s.activity.isIdle(shuttingDown) {
			continue
		}
		if !shuttingDown && s.neededAsRelay() {
			checkRelay = time.After(relayCheckInterval)
			continue
		}
		if s.activity.exitIfIdle(shuttingDown) {
			return
		}
	}
}

func (s *supervisor) neededAsRelay() bool { return s.relay.Needed(s.self, s.registry.hasRuns()) }

// willStay reports whether the supervisor will stay on when its daemon leaves.
func (s *supervisor) willStay() bool {
	if slices.ContainsFunc(s.registry.ownRuns(), (*run).isActive) || s.neededAsRelay() {
		return true
	}
	for deadline := time.Now().Add(windDownTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if !s.activity.hasWork() {
			return false
		}
	}
	return true
}

// activity counts what keeps the supervisor from exiting.
type activity struct {
	maybeIdle chan struct{} // It has a token when it may be time to exit.

	mu      sync.Mutex // It guards the fields below.
	work    int        // It counts the goroutines of runs, steps and clean-ups.
	daemons int        // It counts the command connections.
	// expectingDaemon says that the daemon which started the supervisor has yet to connect.
	expectingDaemon bool
	exiting         bool
}

func newActivity() *activity {
	return &activity{maybeIdle: make(chan struct{}, 1), expectingDaemon: true}
}

// goWork runs f on a goroutine that the supervisor does not exit before.
func (a *activity) goWork(f func()) {
	a.mu.Lock()
	a.work++
	a.mu.Unlock()
	go func() {
		f()
		a.mu.Lock()
		defer a.mu.Unlock()
		a.work--
		if a.work == 0 {
			wake.Nudge(a.maybeIdle)
		}
	}()
}

func (a *activity) hasWork() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.work > 0
}

// addDaemon reports false if it is too late, since the supervisor is exiting. Otherwise removeDaemon must follow.
func (a *activity) addDaemon() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.exiting {
		return false
	}
	a.daemons++
	a.expectingDaemon = false
	return true
}

func (a *activity) removeDaemon() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.daemons--
	wake.Nudge(a.maybeIdle)
}

func (a *activity) stopExpectingDaemon() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expectingDaemon = false
}

func (a *activity) isIdle(shuttingDown bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.nothingToWaitFor(shuttingDown)
}

// exitIfIdle is isIdle, but once it has reported true, no more daemons are admitted.
func (a *activity) exitIfIdle(shuttingDown bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.exiting = a.nothingToWaitFor(shuttingDown)
	return a.exiting
}

// nothingToWaitFor needs a.mu. A shutdown does not wait for daemons.
func (a *activity) nothingToWaitFor(shuttingDown bool) bool {
	hasDaemon := a.daemons > 0 || a.expectingDaemon
	return a.work == 0 && (shuttingDown || !hasDaemon)
}
