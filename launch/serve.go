package launch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
	"skerry/launch/contract"
)

const (
	maxGreeting = 4 << 10
	// windDown is how long a daemon that is leaving waits for clean-ups and last output.
	windDown = 2 * time.Second
)

func (s *supervisor) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Error("accepting a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			if err := s.receive(conn); err != nil {
				s.log.Warn("a connection failed", "error", errors.Join(err, conn.Close()))
			}
		}()
	}
}

// receive takes charge of conn, unless it returns an error.
func (s *supervisor) receive(conn net.Conn) error {
	var g greeting
	if err := checkPeer(conn.(*net.UnixConn)); err != nil {
		return err
	}
	if err := wire.Read(conn, maxGreeting, &g); err != nil {
		return err
	}
	if g.Attach == nil {
		return s.admit(conn, g)
	}
	s.mu.Lock()
	streams := s.streams[*g.Attach]
	s.mu.Unlock()
	if streams == nil && g.Build == "" {
		return s.relay.attach(conn, g)
	}
	if streams == nil {
		return conn.Close()
	}
	if g.Secret == nil {
		streams.Attach(conn)
		return nil
	}
	direct, err := takeOver(conn.(*net.UnixConn), g.Secret)
	if err != nil {
		return err
	}
	streams.Attach(direct)
	return conn.Close()
}

// checkPeer admits only the supervisor's own user, whatever the mode of its directory.
func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	errControl := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(errControl, err); err != nil {
		return err
	}
	if int(peer.Uid) != os.Getuid() {
		return fmt.Errorf("refused uid %d", peer.Uid)
	}
	return nil
}

// admit keeps the supervisor from exiting while a daemon is connected.
func (s *supervisor) admit(conn net.Conn, g greeting) error {
	var exiting bool
	s.update(func() { s.sessions, s.awaited, exiting = s.sessions+1, false, s.exiting })
	defer s.update(func() { s.sessions-- })
	if exiting {
		return conn.Close()
	}
	if g.Build == "" && (s.slot != 0 || s.hasSiblings()) {
		return s.relay.serve(conn, Config{Dir: string(s.dir), Cluster: s.cluster, Node: s.node, Log: s.log, LogLevel: logLevel()}, s.slot)
	}
	return s.serve(conn)
}

// serve obeys one daemon until its connection ends. The next waits for that, so
// that what it is told includes the last commands of the one before.
func (s *supervisor) serve(conn net.Conn) error {
	s.turn.Lock()
	defer s.turn.Unlock()

	reports := newQueue[report]()
	welcomes := make(chan welcome, 1)
	over := make(chan struct{})
	s.journal.snapshot(func(entries []entry) {
		held, replay := summarize(entries)
		for _, r := range replay {
			reports.put(r)
		}
		s.update(func() { s.reports = reports })
		gaps := append(s.gaps(), s.isolationGap()...)
		welcomes <- welcome{Format: format, Build: ownBuild(), PID: os.Getpid(), Held: held, Gaps: gaps}
	})
	go send(conn, <-welcomes, reports, over)
	defer close(over)
	defer s.update(func() { s.reports = nil })

	return readCommands(conn, func(c *command) {
		if c.Question != 0 {
			s.answer(c, reports)
		} else {
			s.obey(c)
		}
	})
}

func (s *supervisor) isolationGap() []contract.UnenforcedLimit {
	if s.notIsolated == nil {
		return nil
	}
	return []contract.UnenforcedLimit{{
		What:   "isolation",
		Why:    fmt.Sprintf("an output file on a hung file system can delay other jobs' starts (%v)", s.notIsolated),
		Remedy: "run Linux 5.9 or later",
	}}
}

// readCommands closes conn once the daemon has hung up.
func readCommands(conn net.Conn, handle func(*command)) error {
	reader := bufferedReader(conn)
	for {
		c := new(command)
		err := wire.Read(reader, maxMessage, c)
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
			return conn.Close()
		}
		if err != nil {
			return err
		}
		handle(c)
	}
}

// send gives up quietly when the daemon is gone: the next one hears everything again.
func send(conn net.Conn, w welcome, reports *queue[report], over <-chan struct{}) {
	writer := bufio.NewWriterSize(conn, streamBuffer)
	for err := wire.Write(conn, w); err == nil; err = writeAll(writer, reports.take()) {
		select {
		case <-reports.ready:
		case <-over:
			return
		}
	}
}

func (s *supervisor) obey(c *command) {
	s.mu.Lock()
	r, known := s.runs[c.Run]
	if c.Verb == forgetRun {
		delete(s.runs, c.Run)
	}
	s.mu.Unlock()
	switch {
	case c.Verb == startRun && !known:
		s.startRun(c)
	case c.Verb == forgetRun && known:
		if r != nil {
			r.forget()
		}
		s.journal.add(entry{Run: c.Run, Forget: true}, false, nil)
	case c.Verb == forgetStep && known:
		s.journal.add(entry{Run: c.Run, ForgetStep: &c.StepID}, false, nil)
	case r == nil:
	case c.Verb == startStep:
		r.startStep(c.Step, c.Program)
	case c.Verb == setTerms:
		r.setTerms(c.Terms)
	case c.Verb == stopStep:
		r.stopStep(c.StepID, c.Cause)
	case c.Verb == signalRun:
		r.signal(c.Signal)
	case c.Verb == renewLease:
		r.renew(c.Moment)
	}
}

// answer looks up what the question is about in its turn, and does the waiting elsewhere.
func (s *supervisor) answer(c *command, reports *queue[report]) {
	s.mu.Lock()
	r := s.runs[c.Run]
	streams := s.streams[stepKey{c.Run, c.StepID}]
	s.mu.Unlock()
	go func() {
		a := report{Question: c.Question}
		var err error
		switch {
		case c.Verb == askBusy:
			a.Busy = s.busy()
		case c.Verb == askHealth:
			a.Troubles = s.troubles()
		case c.Verb == askShutdown:
		case c.Verb == askStreams:
			if streams == nil {
				err = fmt.Errorf("step %s of job %d has no streams on %s: it never started there, or is over", c.StepID, c.Run.Job, s.node)
			}
		case r == nil:
			err = s.notRunning(c.Run)
		case c.Verb == askLive:
			a.Live = r.measure(false)
		case c.Verb == askAdopt:
			err = r.adopt(c.PID)
		default:
			err = fmt.Errorf("job %d began on %s under an older release, which lacks %q", c.Run.Job, s.node, c.Verb)
		}
		if err != nil {
			a.Error = err.Error()
		}
		reports.put(a)
		if c.Verb == askShutdown {
			s.shutDown()
		}
	}()
}

// busy reports whether the supervisor will stay on when its daemon leaves.
func (s *supervisor) busy() bool {
	if slices.ContainsFunc(s.liveRuns(), (*run).going) || s.neededAsRelay() {
		return true
	}
	for deadline := time.Now().Add(windDown); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		s.mu.Lock()
		work := s.work
		s.mu.Unlock()
		if work == 0 {
			return false
		}
	}
	return true
}
