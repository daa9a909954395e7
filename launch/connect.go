package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
)

const (
	// patience bounds the wait for a supervisor to start, to answer a greeting, or to exit.
	patience = 30 * time.Second
	// maxLog is the size at which a new supervisor empties the log.
	maxLog = 1 << 20
)

// address goes through the open directory, because a socket's name may have only 107 bytes.
func (c *client) address() *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", c.runner.openDir.Fd(), c.slot.socket())}
}

func (c *client) lockPath() string { return c.runner.dir.path(c.slot.lock()) }
func (c *client) logPath() string  { return c.runner.dir.path(logName) }

func (c *client) dial() (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, c.address())
	if err != nil {
		return nil, fmt.Errorf("reaching the supervisor: %w", err)
	}
	return conn, nil
}

// connect reaches the supervisor that holds the slot's lock, or starts one.
func (c *client) connect() (*session, error) {
	if err := c.runner.id.setUse(c.slot, true); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		lock, err := tryLock(c.lockPath(), os.O_CREATE)
		if err != nil {
			return nil, err
		}
		if lock != nil {
			if err := errors.Join(c.startSupervisor(lock), lock.Close()); err != nil {
				return nil, fmt.Errorf("starting the supervisor: %w", err)
			}
		}
		s, err := c.greet(deadline)
		switch {
		case err == nil:
			if err := checkFormat("the running supervisor", s.Format); err != nil {
				return nil, errors.Join(err, s.conn.Close())
			}
			return s, nil
		case lock != nil:
			return nil, fmt.Errorf("the supervisor did not start: %s (%w)", c.lastLogLine(), err)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the supervisor of %s does not answer; continue the process %s if it is stopped, "+
				"or see whether another daemon uses that directory (%w)", c.runner.dir, SupervisorName, err)
		}
	}
}

// repairJournal needs the slot's lock. A daemon at work knows every run that the journal should
// have, so it puts the missing ones on record as lost, and the journal keeps its name.
func (c *client) repairJournal() error {
	if c.given == nil { // Open has just checked it.
		return nil
	}
	rec, intact, err := readJournal(c.runner.dir, c.slot.journal())
	if err != nil || intact {
		return err
	}
	c.runner.config.Log.Warn("repairing a damaged record of jobs", "file", c.runner.dir.path(c.slot.journal()))
	for run := range c.given {
		if rec[run] == nil {
			rec.addLoss(run, lostWith(c.runner.config.Node, lostSupervisor))
		}
	}
	return saveRecord(c.runner.dir, c.slot.journal(), rec)
}

// startSupervisor hands the new process its lock and a socket that already listens, so there is nothing to wait for.
func (c *client) startSupervisor(lock *os.File) error {
	if err := c.repairJournal(); err != nil {
		return err
	}
	if err := unlessMissing(os.Remove(c.address().Name)); err != nil {
		return err
	}
	listener, err := net.ListenUnix("unix", c.address())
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
	flag := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(c.logPath()); err == nil && info.Size() > maxLog {
		flag |= os.O_TRUNC
	}
	log, err := os.OpenFile(c.logPath(), flag, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	r := c.runner
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{SupervisorName, string(r.dir), r.config.Cluster, r.config.Node},
		Env: []string{fmt.Sprint(slotVariable, "=", c.slot), logLevelVariable + "=" + r.config.LogLevel.String()}, Dir: "/",
		Stderr: log, ExtraFiles: []*os.File{lock, socket}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // Only reaps: the session's end is what tells of a death.
	return nil
}

func (c *client) greet(deadline time.Time) (*session, error) {
	conn, err := c.dial()
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, reader: bufferedReader(conn), unread: make(chan struct{})}
	err = errors.Join(conn.SetDeadline(deadline), wire.Write(conn, greeting{Format: format, Build: ownBuild()}))
	if err == nil {
		err = errors.Join(wire.Read(s.reader, maxMessage, &s.welcome), conn.SetDeadline(time.Time{}))
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

func (c *client) lastLogLine() string {
	data, _ := os.ReadFile(c.logPath()) // It only adds to another error.
	text := strings.TrimSpace(string(data))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// shutDownAlone has the supervisor kill its runs and exit, before the client is at work.
func (c *client) shutDownAlone() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// One that cannot be told may be exiting anyway, and its lock settles that.
	if s, err := c.greet(time.Now().Add(patience)); err == nil {
		defer s.conn.Close()
		_ = wire.Write(s.conn, command{Verb: askShutdown, Question: 1})
	}
	return c.awaitExit(ctx)
}

func (c *client) awaitExit(ctx context.Context) error {
	for {
		lives, err := isLocked(c.lockPath())
		if err != nil {
			return err
		}
		if !lives {
			return c.freeSlot()
		}
		if !wake.After(ctx, 2*time.Millisecond) {
			return fmt.Errorf("the supervisor is still at work; see %s", c.logPath())
		}
	}
}

// freeSlot follows the exit of a supervisor, and removes its slot if that will not be used again.
func (c *client) freeSlot() error {
	if !c.isRetired() || len(c.given) > 0 {
		return nil
	}
	return removeSlot(c.runner.dir, c.slot)
}
