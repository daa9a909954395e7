package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"skerry/job/wake"

	"golang.org/x/sys/unix"

	"skerry/job/wire"
)

// socketPath goes through the open directory, because a socket's name may have only 107 bytes.
func (r *Runner) socketPath() string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", r.dir.Fd(), socketName)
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
		if !wake.After(ctx, 2*time.Millisecond) {
			return fmt.Errorf("the supervisor is still at work; see %s", filepath.Join(r.config.Dir, logName))
		}
	}
}
