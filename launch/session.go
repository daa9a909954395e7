package launch

import (
	"bufio"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"skerry/internal/wire"
)

// idleTime is how long a supervisor is kept with no run on record.
var idleTime = 30 * time.Second

// retiredIdleTime is the same for one that will get no more.
const retiredIdleTime = 200 * time.Millisecond

// session is one connection of the daemon to a supervisor. The supervisor exits
// only when it has neither a session nor work, so no command can miss it by chance.
type session struct {
	welcome
	conn   net.Conn
	reader *bufio.Reader
	unread chan struct{} // Closed when the supervisor has hung up.
	asked  []uint64      // Questions that were sent, and may have no answer yet.
}

// serve sends commands until the session breaks, has long been idle, or the Runner closes.
func (c *client) serve(s *session) {
	c.health.expect(s.PID)
	go c.listen(s)
	defer c.hangUp(s)
	// Closing the connection also frees a write to a supervisor that has stopped reading.
	stop := context.AfterFunc(c.runner.open, func() { _ = s.conn.Close() })
	defer stop()

	writer := bufio.NewWriterSize(s.conn, streamBuffer)
	idleAfter := choose(c.isRetired(), retiredIdleTime, idleTime)
	idle := time.NewTimer(idleAfter)
	defer idle.Stop()
	for {
		var batch []command
		select {
		case <-s.unread:
			return
		case <-idle.C:
			// One that has fallen silent is kept in view, or the next job would be the one to find out.
			c.dropAnswered(s)
			if len(c.given) == 0 && len(s.asked) == 0 && c.health.isPrompt() {
				return
			}
			idle.Reset(idleAfter)
			continue
		case <-c.health.due:
			batch = []command{{Verb: askHealth, Question: healthQuestion}}
		case <-c.commands.ready:
			batch = c.noteSent(s, c.commands.take())
			if len(c.given) == 0 {
				idle.Reset(idleAfter)
			}
		}
		if writeAll(writer, batch) != nil {
			return
		}
	}
}

// noteSent keeps track of the commands that are about to go, and returns them without repeated signals.
func (c *client) noteSent(s *session, batch []command) []command {
	c.dropAnswered(s)
	return slices.DeleteFunc(batch, func(next command) bool {
		switch {
		case next.Verb == startRun:
			c.given[next.Run] = true
		case next.Verb == forgetRun:
			delete(c.given, next.Run)
			delete(c.serials, next.Run)
		case next.Verb == signalRun && next.Signal.Serial > 0 && c.given[next.Run]:
			if next.Signal.Serial <= c.serials[next.Run] {
				return true
			}
			c.serials[next.Run] = next.Signal.Serial
		case next.Question != 0:
			s.asked = append(s.asked, next.Question)
		}
		return false
	})
}

func (c *client) dropAnswered(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.asked = slices.DeleteFunc(s.asked, func(question uint64) bool { return c.questions[question] == nil })
}

func (c *client) hangUp(s *session) {
	_ = s.conn.Close() // Whatever was written still arrives.
	<-s.unread
	for _, question := range s.asked {
		c.answer(report{Question: question, Error: "the supervisor went away before it answered"})
	}
}

func (c *client) listen(s *session) {
	defer close(s.unread)
	for {
		var m report
		if err := wire.Read(s.reader, maxMessage, &m); err != nil {
			if !errors.Is(err, net.ErrClosed) {
				c.runner.config.Log.Warn("lost the supervisor", "pid", s.PID, "error", err, "log", c.logPath())
			}
			return
		}
		c.health.heard(&m)
		if m.Event != nil {
			c.runner.backlog.put(*m.Event)
		} else {
			c.answer(m)
		}
	}
}
