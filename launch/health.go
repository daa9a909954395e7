package launch

// This file notices a supervisor that cannot be reached or does not answer, for `skerry status`.

import (
	"fmt"
	"math"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/launch/contract"
	"skerry/launch/protocol"
)

const (
	healthInterval = time.Second
	// stuckChecks is how many checks in a row a supervisor has to leave unanswered to count as stuck.
	// They are counted and not timed, so that a daemon that was itself stopped blames nobody.
	stuckChecks = 4
	// healthQuestion is the number of the question in every check. No caller waits for those answers.
	healthQuestion = math.MaxUint64
	// unknownPID stands for a supervisor that has not answered a greeting yet.
	unknownPID = 0
)

// Problems lists what is wrong with the node's supervisors, or was left behind by them. It never blocks.
func (c *Client) Problems() []contract.Problem {
	var problems []contract.Problem
	for _, s := range c.slots {
		for _, problem := range s.health.problems(s.logPath()) {
			if s.isRetired() { // New jobs do not depend on it.
				problem.Unfit = false
			}
			problems = append(problems, problem)
		}
	}
	return append(problems, c.leftovers.Problems()...)
}

// checkHealth has every supervisor asked at intervals, until the client closes.
func (c *Client) checkHealth() {
	for wake.After(c.ctx, healthInterval) {
		for _, s := range c.slots {
			s.health.check()
		}
	}
}

// health is what a slotClient knows of how its supervisor fares.
type health struct {
	checkDue chan struct{} // It has a token when the slot's loop should send AskHealth.

	mu         sync.Mutex // It guards the fields below.
	checking   bool       // There is a connection, or one is being made.
	pid        int
	unanswered int                // It counts the checks since the supervisor last said anything.
	connectErr error              // It is why the last try to connect failed.
	reported   []contract.Problem // These are from the supervisor's last answer.
}

func (h *health) startChecks(pid int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.checking = true
	h.pid = pid
	h.unanswered = 0
	h.reported = nil
}

func (h *health) stopChecks() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.checking = false
	h.unanswered = 0
	h.connectErr = nil
	h.reported = nil
}

func (h *health) setConnectError(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.connectErr = err
}

func (h *health) check() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.checking {
		h.unanswered++
		wake.Nudge(h.checkDue)
	}
}

// noteMessage takes any message as a sign of life, since the first release answers AskHealth with an error.
func (h *health) noteMessage(message *protocol.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unanswered = 0
	if message.Question == healthQuestion {
		h.reported = message.Problems
	}
}

// isResponsive allows for the one check whose answer may be on its way.
func (h *health) isResponsive() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unanswered <= 1
}

func (h *health) isStuck() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unanswered >= stuckChecks
}

func (h *health) problems(logPath string) []contract.Problem {
	h.mu.Lock()
	defer h.mu.Unlock()
	problem := contract.Problem{Unfit: true}
	switch {
	case h.connectErr != nil:
		problem.What = "its supervisor, which runs the jobs, cannot be reached: " +
			contract.OneLine(h.connectErr.Error())
		problem.Remedy = "see " + logPath + " on that node; it returns by itself once that is in order"
	case h.unanswered < stuckChecks:
		return h.reported
	case h.pid == unknownPID:
		problem.What = "its supervisor, which runs the jobs, does not answer"
		problem.Remedy = "look at the process " + SupervisorName + " and at " + logPath + " on that node"
	default:
		problem.What = fmt.Sprintf("its supervisor (pid %d), which runs the jobs, does not answer", h.pid)
		problem.Remedy = fmt.Sprintf("on that node, `kill -CONT %d` continues it if it is stopped; "+
			"`kill -KILL %[1]d` has it replaced, and ends its jobs as a reboot would", h.pid)
	}
	return []contract.Problem{problem}
}
