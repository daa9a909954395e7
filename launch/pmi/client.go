package pmi

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// client is one connection of a rank.
type client struct {
	server  *Server // Set with the rank. It is the step's, or one for this program alone.
	rank    int
	fenced  bool // It has entered a fence.
	conn    net.Conn
	replies chan net.Buffers
	gone    chan struct{}
	owed    int // Requests that wait for other ranks.
}

func (s *Server) accept() {
	warned := false
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Out of descriptors, for now.
			time.Sleep(100 * time.Millisecond)
		} else if err = s.admit(conn); err != nil {
			err = errors.Join(err, conn.Close())
		}
		if err != nil && !warned { // Once, since any local user can knock.
			warned = true
			s.config.Log.Warn("an MPI connection was not accepted", "step", s.config.Name, "error", err)
		}
	}
}

func (s *Server) admit(conn net.Conn) error {
	owner, err := peerOwner(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case owner != s.config.UID:
		return fmt.Errorf("it is from uid %d, and the job belongs to uid %d", owner, s.config.UID)
	case s.closed:
		return net.ErrClosed
	case len(s.conns) >= 2*len(s.ranks)+spareConnections:
		s.config.Notify(fmt.Sprintf("an MPI program was refused, since %d are connected on its node already", len(s.conns)))
		return fmt.Errorf("%d are open already", len(s.conns))
	}
	s.conns[conn] = true
	s.workers.Go(func() { s.serve(conn) })
	return nil
}

// serve tells the protocols apart by their first byte.
func (s *Server) serve(conn net.Conn) {
	c := &client{rank: -1, conn: conn, replies: make(chan net.Buffers, maxOwed), gone: make(chan struct{})}
	var writing sync.WaitGroup
	writing.Go(c.write)
	reader := bufio.NewReaderSize(conn, maxLine)
	errDeadline := conn.SetReadDeadline(time.Now().Add(greetingWait))
	first, err := reader.Peek(1)
	err = errors.Join(errDeadline, err)
	if err == nil && first[0] == 'c' {
		err = s.servePMI1(c, reader)
	} else if err == nil {
		err = s.servePMIx(c, reader)
	}
	cmp.Or(c.server, s).depart(c, err)
	c.hangUp()
	writing.Wait()
	s.mu.Lock()
	delete(s.conns, conn)
	s.mu.Unlock()
	if c.server != nil && c.server != s {
		if err := c.server.removeFiles(); err != nil {
			s.config.Log.Warn("cleaning up after an MPI program", "step", s.config.Name, "error", err)
		}
	}
}

func (c *client) write() {
	for {
		select {
		case reply := <-c.replies:
			if _, err := reply.WriteTo(c.conn); err != nil {
				return // The reader meets the same fault, and reports it.
			}
		case <-c.gone:
			return
		}
	}
}

// reply never blocks. A rank that reads none of its replies loses its connection.
func (c *client) reply(parts ...[]byte) {
	select {
	case c.replies <- parts:
	default:
		c.hangUp()
	}
}

func (c *client) hangUp() {
	_ = c.conn.Close() // It fails only if it is closed already.
}

func isHangUp(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, unix.ECONNRESET, net.ErrClosed}, func(end error) bool { return errors.Is(err, end) })
}
