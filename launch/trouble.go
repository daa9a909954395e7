package launch

import (
	"fmt"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/launch/contract"
)

const (
	checkEvery = time.Second
	// stuckChecks is how many checks in a row a supervisor may leave unanswered.
	// They are counted and not timed, so that a daemon that was itself stopped blames nobody.
	stuckChecks = 4
)

// Problems lists what is wrong with the node's supervisor, or was left behind by it. It never blocks.
func (r *Client) Problems() []contract.Problem {
	var all []contract.Problem
	for _, c := range r.clients {
		for _, t := range c.health.troubles(c.logPath()) {
			t.Unfit = t.Unfit && !c.isRetired()
			all = append(all, t)
		}
	}
	return append(all, r.leftovers.troubles()...)
}

func (r *Client) watchSupervisors() {
	for wake.After(r.open, checkEvery) {
		for _, c := range r.clients {
			c.health.check()
		}
	}
}

func (c *client) isStuck() bool { return c.health.unanswered() >= stuckChecks }

// health is what a client knows of how its supervisor fares.
type health struct {
	due chan struct{} // Has a token when the supervisor should be asked.

	mu       sync.Mutex
	expected bool // There is a session, or one is being made.
	pid      int
	silence  int // Checks since it last said anything.
	failure  error
	reported []contract.Problem
}

// expect starts the checks. The process id is zero while it is not known.
func (h *health) expect(pid int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.expected = true
	h.pid = pid
	h.silence = 0
	h.reported = nil
}

// rest ends the checks.
func (h *health) rest() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.expected = false
	h.silence = 0
	h.failure = nil
	h.reported = nil
}

func (h *health) setFailure(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
}

func (h *health) check() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.expected {
		h.silence++
		wake.Nudge(h.due)
	}
}

// heard takes any message as a sign of life. The first release answers askHealth with an error.
func (h *health) heard(m *report) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.silence = 0
	if m.Question == healthQuestion {
		h.reported = m.Troubles
	}
}

func (h *health) unanswered() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.silence
}

// isPrompt allows for the one check whose answer may be on its way.
func (h *health) isPrompt() bool { return h.unanswered() <= 1 }

func (h *health) troubles(log string) []contract.Problem {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.failure != nil:
		return []contract.Problem{{
			What:   "its supervisor, which runs the jobs, cannot be reached: " + oneLine(h.failure.Error()),
			Remedy: "see " + log + " on that node; it returns by itself once that is in order",
			Unfit:  true,
		}}
	case h.silence < stuckChecks:
		return h.reported
	case h.pid == 0:
		return []contract.Problem{{
			What:   "its supervisor, which runs the jobs, does not answer",
			Remedy: "look at the process " + SupervisorName + " and at " + log + " on that node",
			Unfit:  true,
		}}
	}
	return []contract.Problem{{
		What: fmt.Sprintf("its supervisor (pid %d), which runs the jobs, does not answer", h.pid),
		Remedy: fmt.Sprintf("on that node, `kill -CONT %d` continues it if it is stopped; "+
			"`kill -KILL %[1]d` has it replaced, and ends its jobs as a reboot would", h.pid),
		Unfit: true,
	}}
}
