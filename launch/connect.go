package launch

// This file reaches the supervisor of a slot, and starts one if there is none.

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"skerry/internal/wire"
	"skerry/launch/protocol"
)

// lockPollInterval is the pause between two looks at the lock of a supervisor that is starting or exiting.
const lockPollInterval = 2 * time.Millisecond

// connect sets s.conn to a new connection.
func (s *slotClient) connect() error {
	if err := s.client.journalID.SetInUse(s.slot, true); err != nil {
		return err
	}
	deadline := time.Now().Add(protocol.Timeout)
	for {
		started, err := s.startIfAbsent()
		if err != nil {
			return err
		}
		conn, err := s.greet(deadline)
		switch {
		case err == nil:
			if err := protocol.CheckFormat("the running supervisor", conn.welcome.Format); err != nil {
				return errors.Join(err, conn.Close())
			}
			s.conn = conn
			return nil
		case started:
			return fmt.Errorf("the supervisor did not start: %s (%w)", s.lastLogLine(), err)
		case time.Now().After(deadline):
			return fmt.Errorf("the supervisor of %s does not answer; continue the process %s if it is stopped, "+
				"or see whether another daemon uses that directory (%w)", s.client.dir, SupervisorName, err)
		}
		time.Sleep(lockPollInterval) // The one that has the lock is most likely exiting.
	}
}

// startIfAbsent starts a supervisor unless one has the slot's lock.
func (s *slotClient) startIfAbsent() (started bool, err error) {
	lock, err := tryLock(s.lockPath(), os.O_CREATE)
	if err != nil || lock == nil {
		return false, err
	}
	errStart := s.startSupervisor(lock)
	if err := errors.Join(errStart, lock.Close()); err != nil {
		return false, fmt.Errorf("starting the supervisor: %w", err)
	}
	return true, nil
}

// startSupervisor hands the new process its lock and a socket that already listens, so there is nothing to wait for.
func (s *slotClient) startSupervisor(lock *os.File) error {
	if err := s.repairJournal(); err != nil {
		return err
	}
	socket, err := s.listen()
	if err != nil {
		return err
	}
	defer socket.Close()
	log, err := s.openLog()
	if err != nil {
		return err
	}
	defer log.Close()
	config := s.client.config
	startup := protocol.Startup{
		Dir:      s.client.dir,
		Cluster:  config.Cluster,
		Node:     config.Node,
		Slot:     s.slot,
		LogLevel: config.LogLevel,
		YieldCPU: config.YieldCPU,
	}
	cmd := &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        startup.Argv(),
		Env:         startup.Env(),
		Dir:         "/",
		Stderr:      log,
		ExtraFiles:  []*os.File{lock, socket}, // They become protocol.LockFD and protocol.ListenerFD.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // This only reaps. The end of the connection is what tells of a death.
	return nil
}

// listen replaces the slot's socket, and returns it as a file that a child can inherit.
func (s *slotClient) listen() (*os.File, error) {
	address := s.address()
	if err := ignoreMissing(os.Remove(address.Name)); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	return listener.File()
}

// address goes through the open directory, because a socket's path may have only 107 bytes.
func (s *slotClient) address() *net.UnixAddr {
	path := fmt.Sprintf("/proc/self/fd/%d/%s", s.client.openDir.Fd(), s.slot.SocketName())
	return &net.UnixAddr{Net: "unix", Name: path}
}

func (s *slotClient) dial() (*net.UnixConn, error) {
	socket, err := net.DialUnix("unix", nil, s.address())
	if err != nil {
		return nil, fmt.Errorf("reaching the supervisor: %w", err)
	}
	return socket, nil
}

// greet makes a command connection, which has to be welcomed by the deadline.
func (s *slotClient) greet(deadline time.Time) (*connection, error) {
	socket, err := s.dial()
	if err != nil {
		return nil, err
	}
	conn := &connection{
		Conn:     socket,
		reader:   bufio.NewReaderSize(socket, protocol.BufferSize),
		readDone: make(chan struct{}),
	}
	if err := conn.handshake(deadline); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return conn, nil
}

func (c *connection) handshake(deadline time.Time) error {
	if err := c.SetDeadline(deadline); err != nil {
		return err
	}
	if err := wire.Write(c, protocol.Greeting{Format: protocol.Format, Build: protocol.OwnBuild()}); err != nil {
		return err
	}
	if err := wire.Read(c.reader, protocol.MaxFrame, &c.welcome); err != nil {
		return err
	}
	return c.SetDeadline(time.Time{})
}
