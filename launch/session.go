package launch

import (
	"bufio"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"time"

	"skerry/job/wake"

	"skerry/job"
	"skerry/job/wire"
)

const (
	// patience bounds the wait for a supervisor to start, to answer a greeting, or to exit.
	patience = 30 * time.Second
	// maxLog is the size at which a new supervisor empties the log.
	maxLog = 1 << 20
)

// idleTime is how long a supervisor is kept with no run on record.
var idleTime = 30 * time.Second

// session is one connection of the daemon to a supervisor. The supervisor exits
// only when it has neither a session nor work, so no command can miss it by chance.
type session struct {
	welcome
	conn   net.Conn
	reader *bufio.Reader
	unread chan struct{} // Closed when the supervisor has hung up.
}

// converse owns the session, and makes a new one whenever there is something to say or to hear.
func (r *Runner) converse(s *session) {
	given := map[job.Run]bool{} // Runs that a supervisor was told of, and not told to forget.
	for _, h := range s.Held {
		given[h.Run] = true
	}
	for {
		r.serve(s, given)
		if len(given) == 0 {
			select {
			case <-r.commands.ready:
				wake.Nudge(r.commands.ready)
			case <-r.closing:
			}
		}
		if s = r.reconnect(given); s == nil {
			return
		}
		r.reconcile(s, given)
	}
}

// serve sends commands until the session breaks, has long been idle, or the Runner closes.
func (r *Runner) serve(s *session, given map[job.Run]bool) {
	go r.listen(s)
	served := make(chan struct{})
	go func() { // Closing the connection also frees a write to a supervisor that has stopped reading.
		select {
		case <-served:
		case <-r.closing:
		}
		_ = s.conn.Close() // Whatever was written still arrives.
	}()
	var asked []uint64
	defer func() {
		close(served)
		<-s.unread
		for _, question := range asked {
			r.answer(report{Question: question, Error: "the supervisor went away before it answered"})
		}
	}()
	writer := bufio.NewWriterSize(s.conn, streamBuffer)
	idle := time.NewTimer(idleTime)
	defer idle.Stop()
	for {
		select {
		case <-s.unread:
			return
		case <-idle.C:
			if len(given) == 0 {
				return
			}
		case <-r.commands.ready:
			batch := r.commands.take()
			for i := range batch {
				switch c := &batch[i]; {
				case c.Verb == startRun:
					given[c.Run] = true
				case c.Verb == forgetRun:
					delete(given, c.Run)
				case c.Question != 0:
					asked = append(r.unanswered(asked), c.Question)
				}
			}
			if writeAll(writer, batch) != nil {
				return
			}
			if len(given) == 0 {
				idle.Reset(idleTime)
			}
		}
	}
}

func (r *Runner) unanswered(questions []uint64) []uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(questions, func(q uint64) bool { return r.questions[q] == nil })
}

func (r *Runner) listen(s *session) {
	defer close(s.unread)
	for {
		var m report
		if err := wire.Read(s.reader, maxMessage, &m); err != nil {
			if !errors.Is(err, net.ErrClosed) {
				r.config.Log.Warn("lost the supervisor", "pid", s.PID, "error", err, "log", filepath.Join(r.config.Dir, logName))
			}
			return
		}
		if m.Event != nil {
			r.backlog.put(*m.Event)
		} else {
			r.answer(m)
		}
	}
}

// reconcile makes up for the commands that a dying supervisor never recorded.
func (r *Runner) reconcile(s *session, given map[job.Run]bool) {
	held := map[job.Run]bool{}
	for _, h := range s.Held {
		held[h.Run] = true
		if !given[h.Run] {
			// A failure shows again at the next write, which ends the session.
			_ = wire.Write(s.conn, command{Verb: forgetRun, Run: h.Run})
		}
	}
	for run := range given {
		if !held[run] {
			r.backlog.put(Event{Run: run, Ended: &RunResult{Cause: lostWith(r.config.Node, lostSupervisor)}})
		}
	}
}

const lostSupervisor = "the node rebooted or its supervisor process was killed"

func lostWith(node, detail string) *job.Cause {
	return &job.Cause{Kind: job.ByNodeLoss, Node: node, Detail: detail}
}

// reconnect tries until it has a session, or returns nil when the Runner closes.
func (r *Runner) reconnect(given map[job.Run]bool) *session {
	for pause := time.Duration(0); ; pause = time.Second {
		select {
		case <-r.closing:
			return nil
		default:
		}
		time.Sleep(pause)
		s, err := r.connect()
		if err == nil {
			return s
		}
		r.config.Log.Error("cannot start the supervisor", "error", err)
		if len(given) == 0 {
			r.refuse(err)
		}
	}
}

// refuse fails what was queued, so that new runs go to a node that works.
func (r *Runner) refuse(err error) {
	for _, c := range r.commands.take() {
		if c.Verb == startRun {
			cause := &job.Cause{Kind: job.ByNodeFault, Node: r.config.Node, Detail: err.Error()}
			r.backlog.put(Event{Run: c.Run, Ended: &RunResult{Cause: cause, Drain: cause.Detail}})
		}
		r.answer(report{Question: c.Question, Error: err.Error()})
	}
}
