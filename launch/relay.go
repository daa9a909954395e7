package launch

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"skerry/launch/contract"
)

// relay lets a node go back to the first release under running jobs. That release's daemon knows of
// only one supervisor, and would start again whatever run that one lacks. So the supervisor
// that it reaches, by the fixed names, speaks for all of them through a Runner of its own.
type relay struct {
	turn   sync.Mutex // Held by the daemon that is being served.
	runner atomic.Pointer[Client]
}

// hasSiblings reports whether another slot may be in use.
func (s *supervisor) hasSiblings() bool {
	slots, err := listSlots(s.dir)
	return unlessMissing(err) != nil || slices.ContainsFunc(slots, func(other slot) bool { return other != s.slot })
}

// neededAsRelay reports whether an idle supervisor has to stay, for runs that such a daemon could not find by itself.
func (s *supervisor) neededAsRelay() bool {
	if target, err := os.Readlink(s.dir.path(lockName)); err != nil || target != s.slot.lock() {
		return false
	}
	s.mu.Lock()
	hasResults := len(s.runs) > 0
	s.mu.Unlock()
	return s.slot != 0 && hasResults || s.hasSiblings()
}

// serve passes one daemon's commands on until its connection ends. New runs go to the slot own.
func (l *relay) serve(conn net.Conn, c Config, own slot) error {
	l.turn.Lock()
	defer l.turn.Unlock()
	r, held, err := openForRelay(c, own)
	if err != nil {
		return err
	}
	l.runner.Store(r)
	defer l.runner.Store(nil)

	reports := newQueue[report]()
	over := make(chan struct{})
	var workers sync.WaitGroup
	workers.Go(func() {
		send(conn, welcome{Format: format, PID: os.Getpid(), Held: held, Gaps: r.Unenforced()}, reports, over)
	})
	workers.Go(func() {
		for e := range r.Events() {
			reports.put(report{Event: &e})
		}
	})
	// By its first command, the daemon has read the journal's name.
	hideID := sync.OnceFunc(func() { r.current.warn("hiding the journal's name", r.id.settle()) })
	err = readCommands(conn, func(c *command) {
		hideID()
		if c.Question == 0 {
			r.send(*c)
			return
		}
		workers.Go(func() { reports.put(relayQuestion(r, *c)) })
	})
	if err != nil {
		_ = conn.Close() // It frees the sender, and err says what went wrong.
	}
	close(over)
	err = errors.Join(err, r.end(askHealth))
	workers.Wait()
	return err
}

func openForRelay(c Config, own slot) (*Client, []contract.RecordedRun, error) {
	r, err := newRunner(c)
	if err != nil {
		return nil, nil, err
	}
	r.id, err = readJournalID(r.dir)
	if err == nil {
		err = r.findSlots()
	}
	var sessions []*session
	if err == nil {
		sessions, err = r.connectAll()
	}
	if err == nil {
		err = r.id.show()
	}
	current := slices.IndexFunc(r.clients, func(c *client) bool { return c.slot == own })
	if err == nil && current < 0 {
		err = errors.New("the files of this supervisor are gone")
	}
	if err != nil {
		return nil, nil, errors.Join(err, r.abort(sessions))
	}
	r.current = r.clients[current]
	return r, r.start(sessions), nil
}

func relayQuestion(r *Client, c command) report {
	var answer report
	var err error
	switch c.Verb {
	case askBusy:
		answer.Busy = true
	case askStreams:
		_, err = r.findStreams(r.open, stepKey{c.Run, c.StepID})
	case askShutdown:
		for _, other := range r.clients {
			if other != r.current {
				_, _ = other.takeLeave(r.open, askShutdown) // That question has no failure.
			}
		}
		fallthrough
	default:
		answer, err = r.clientOf(c.Run).ask(r.open, c)
	}
	answer.Question = c.Question
	if err != nil {
		answer.Error = err.Error()
	}
	return answer
}

// attach joins conn to a step of another supervisor. It refuses a socket, whose output then stays with the daemons.
func (l *relay) attach(conn net.Conn, g greeting) error {
	r := l.runner.Load()
	if r == nil || g.Secret != nil {
		return conn.Close()
	}
	ctx, cancel := context.WithTimeout(r.open, patience)
	defer cancel()
	step, err := r.dialStep(ctx, g)
	if err != nil {
		return err
	}
	// Either end notices a broken connection, and repeats what was lost with it.
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go carry(step, conn)
	carry(conn, step)
	return nil
}
