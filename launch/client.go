package launch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
)

// client is the daemon's side of one slot. It sends the slot's commands in order, and
// makes a new session, with a new supervisor if need be, whenever there is something to say or to hear.
type client struct {
	runner   *Client
	slot     slot
	commands *queue[command]
	done     chan struct{} // Closed when it takes no more commands.
	health   health

	// Only the goroutine of converse uses these, once it has started.
	given   map[job.Run]bool // The runs that a supervisor was told of, and not told to forget.
	serials map[job.Run]int  // Of the last signal to each, since an older supervisor does not drop repeats.

	mu           sync.Mutex
	questions    map[uint64]chan report
	lastQuestion uint64
}

// healthQuestion is the number of every askHealth, whose answers no caller waits for.
const healthQuestion = math.MaxUint64

func newClient(r *Client, s slot) *client {
	return &client{
		runner: r, slot: s, commands: newQueue[command](), done: make(chan struct{}),
		health: health{due: make(chan struct{}, 1)}, serials: map[job.Run]int{}, questions: map[uint64]chan report{},
	}
}

// isRetired reports whether new runs go to another slot.
func (c *client) isRetired() bool { return c.runner.current != nil && c != c.runner.current }

// converse returns when the Runner closes, or when a retired supervisor has no runs and has exited.
func (c *client) converse(s *session) {
	defer close(c.done)
	defer c.health.rest()
	for {
		c.serve(s)
		if len(c.given) == 0 {
			c.health.rest()
			c.warn("noting that a slot has no runs", c.runner.id.setUse(c.slot, false))
			if !c.awaitCommand() {
				return
			}
		}
		s = c.reconnect()
		if s == nil {
			return
		}
		c.reconcile(s)
	}
}

// awaitCommand reports false if there will be none.
func (c *client) awaitCommand() bool {
	var lookAgain <-chan time.Time
	if c.isRetired() {
		lookAgain = time.Tick(retiredIdleTime)
	}
	for {
		select {
		case <-c.commands.ready:
			wake.Nudge(c.commands.ready)
			return true
		case <-c.runner.open.Done():
			return false
		case <-lookAgain:
			// It stays for as long as an srun still reads the output of its last steps.
			if lives, err := isLocked(c.lockPath()); err == nil && !lives {
				c.warn("removing the files of an older supervisor", c.freeSlot())
				return false
			}
		}
	}
}

// reconnect tries until it has a session, or returns nil when the Runner closes.
func (c *client) reconnect() *session {
	for c.runner.open.Err() == nil {
		c.health.expect(0)
		s, err := c.connect()
		c.health.setFailure(err)
		if err == nil {
			return s
		}
		c.runner.config.Log.Error("cannot start the supervisor", "error", err)
		if len(c.given) == 0 {
			c.refuse(err)
		}
		wake.After(c.runner.open, time.Second)
	}
	return nil
}

// refuse fails what was queued, so that new runs go to a node that works.
func (c *client) refuse(err error) {
	for _, queued := range c.commands.take() {
		if queued.Verb == startRun {
			cause := &job.Cause{Kind: job.ByNodeFault, Node: c.runner.config.Node, Detail: oneLine(err.Error())}
			c.runner.backlog.put(contract.Event{Run: queued.Run, Ended: &contract.RunResult{Cause: cause}})
		}
		c.answer(report{Question: queued.Question, Error: err.Error()})
	}
}

// reconcile makes up for the commands that a dying supervisor never recorded.
func (c *client) reconcile(s *session) {
	r := c.runner
	if !c.isRetired() {
		r.mu.Lock()
		r.gaps = s.Gaps
		r.mu.Unlock()
	}
	held := map[job.Run]bool{}
	for _, h := range s.Held {
		held[h.Run] = true
		if !c.given[h.Run] {
			// A failure shows again at the next write, which ends the session.
			_ = wire.Write(s.conn, command{Verb: forgetRun, Run: h.Run})
		}
	}
	for run := range c.given {
		if !held[run] {
			r.backlog.put(contract.Event{Run: run, Ended: &contract.RunResult{Cause: lostWith(r.config.Node, lostSupervisor)}})
		}
	}
}

const lostSupervisor = "the node rebooted or its supervisor process was killed"

func lostWith(node, detail string) *job.Cause {
	return &job.Cause{Kind: job.ByNodeLoss, Node: node, Detail: detail}
}

var errClosed = errors.New("the node is shutting down")

func (c *client) ask(ctx context.Context, question command) (report, error) {
	answers := make(chan report, 1)
	c.mu.Lock()
	c.lastQuestion++
	question.Question = c.lastQuestion
	c.questions[question.Question] = answers
	c.mu.Unlock()
	defer c.answer(report{Question: question.Question})
	if !isClosed(c.done) {
		c.commands.put(question)
	}
	select {
	case answer := <-answers:
		if answer.Error != "" {
			return answer, errors.New(answer.Error)
		}
		return answer, nil
	case <-ctx.Done():
		return report{}, fmt.Errorf("waiting for the supervisor: %w", ctx.Err())
	case <-c.done:
		return report{}, errClosed
	}
}

func (c *client) answer(a report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answers := c.questions[a.Question]; answers != nil {
		delete(c.questions, a.Question)
		answers <- a
	}
}

// takeLeave asks the last question, and reports whether the supervisor will exit.
func (c *client) takeLeave(ctx context.Context, last verb) (exiting bool, err error) {
	if c.isStuck() && last != askShutdown {
		return false, nil // The next daemon repeats whatever it has not read.
	}
	answer, err := c.ask(ctx, command{Verb: last})
	switch {
	case errors.Is(err, errClosed) || last == askHealth:
		return false, nil
	case last == askShutdown: // It may exit before it answers.
		return true, nil
	}
	return err == nil && !answer.Busy, err
}

func (c *client) warn(doing string, err error) {
	if err != nil {
		c.runner.config.Log.Warn(doing, "error", err)
	}
}
