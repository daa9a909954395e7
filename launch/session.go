package launch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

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

// socketPath goes through the open directory, because a socket's name may have only 107 bytes.
func (r *Runner) socketPath() string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", r.dir.Fd(), socketName)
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
				wake(r.commands.ready)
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

// connect reaches the supervisor that holds the lock, or starts one.
func (r *Runner) connect() (*session, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		lock, err := r.tryLock()
		if err != nil {
			return nil, err
		}
		if lock != nil {
			if err := errors.Join(r.startSupervisor(lock), lock.Close()); err != nil {
				return nil, fmt.Errorf("starting the supervisor: %w", err)
			}
		}
		s, err := r.greet(deadline)
		switch {
		case err == nil:
			if err := checkFormat("the running supervisor", s.Format); err != nil {
				return nil, errors.Join(err, s.conn.Close())
			}
			r.mu.Lock()
			r.gaps = s.Gaps
			r.mu.Unlock()
			return s, nil
		case lock != nil:
			return nil, fmt.Errorf("the supervisor did not start: %s (%w)", r.lastLogLine(), err)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the supervisor of %s does not answer; is another daemon using that directory? (%w)", r.config.Dir, err)
		}
	}
}

// tryLock returns nil while a supervisor lives.
func (r *Runner) tryLock() (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(r.config.Dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	switch err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case err == nil:
		return lock, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, lock.Close()
	default:
		return nil, errors.Join(&os.PathError{Op: "lock", Path: lock.Name(), Err: err}, lock.Close())
	}
}

// startSupervisor hands the new process its lock and a socket that already listens, so there is nothing to wait for.
func (r *Runner) startSupervisor(lock *os.File) error {
	if err := os.Remove(r.socketPath()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: r.socketPath(), Net: "unix"})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	path, flag := filepath.Join(r.config.Dir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		flag |= os.O_TRUNC
	}
	log, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{SupervisorName, r.config.Dir, r.config.Cluster, r.config.Node},
		Env: []string{}, Dir: "/", Stderr: log, ExtraFiles: []*os.File{lock, socket},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // Only reaps: the session's end is what tells of a death.
	return nil
}

func (r *Runner) greet(deadline time.Time) (*session, error) {
	conn, err := net.Dial("unix", r.socketPath())
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, reader: bufferedReader(conn), unread: make(chan struct{})}
	err = errors.Join(conn.SetDeadline(deadline), wire.Write(conn, greeting{Format: format}))
	if err == nil {
		err = errors.Join(wire.Read(s.reader, maxMessage, &s.welcome), conn.SetDeadline(time.Time{}))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

func (r *Runner) lastLogLine() string {
	data, _ := os.ReadFile(filepath.Join(r.config.Dir, logName)) // It only adds to another error.
	text := strings.TrimSpace(string(data))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func (r *Runner) awaitExit(ctx context.Context) error {
	for {
		if lock, err := r.tryLock(); err != nil {
			return err
		} else if lock != nil {
			return lock.Close()
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the supervisor is still at work; see %s", filepath.Join(r.config.Dir, logName))
		}
	}
}
