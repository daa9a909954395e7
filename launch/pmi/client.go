package pmi

// This file accepts the connections of ranks, and runs each from its first byte to its end.

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"skerry/internal/tcpowner"

	"golang.org/x/sys/unix"
)

const (
	// maxPendingRequests bounds the replies that one client may be waiting for, or have left unread.
	maxPendingRequests = 1024
	// handshakeTimeout is how long a connection may take to say which rank it is.
	handshakeTimeout = time.Minute
	// extraConnections bounds the standalone programs that run at once, as those of a parallel test suite do.
	extraConnections = 256
	// acceptPause is the pause after a connection could not be accepted, for lack of descriptors.
	acceptPause = 100 * time.Millisecond
	// noRank is the rank of a client before its handshake.
	noRank = -1
)

var errTooManyPending = fmt.Errorf("more than %d of its requests wait at once", maxPendingRequests)

// client is the connection of one MPI program of one rank.
type client struct {
	conn net.Conn
	// replies is the queue of the goroutine that writes to conn.
	replies chan net.Buffers
	// disconnected is closed when the server has dealt with the last request, and with the end of the connection.
	disconnected chan struct{}

	// The handshake sets server and rank. The server is that of the step, or a standalone one for this program.
	server *Server
	rank   int

	// The server's lock guards these two.
	pendingRequests int // This counts the fences and gets that wait for other ranks.
	hasFenced       bool
}

func newClient(conn net.Conn) *client {
	return &client{
		conn:         conn,
		replies:      make(chan net.Buffers, maxPendingRequests),
		disconnected: make(chan struct{}),
		rank:         noRank,
	}
}

// acceptClients returns when the listener is closed.
func (s *Server) acceptClients() {
	warned := false
	for {
		err := s.acceptClient()
		if errors.Is(err, errListenerClosed) {
			return
		}
		// Only the first failure is logged, since any local user can cause more.
		if err != nil && !warned {
			warned = true
			s.config.Log.Warn("an MPI connection was not accepted", "step", s.config.Name, "error", err)
		}
	}
}

var errListenerClosed = errors.New("the listener is closed")

func (s *Server) acceptClient() error {
	conn, err := s.listener.Accept()
	if errors.Is(err, net.ErrClosed) {
		return errListenerClosed
	}
	if err != nil {
		time.Sleep(acceptPause)
		return err
	}
	if err := s.admit(conn); err != nil {
		return errors.Join(err, conn.Close())
	}
	return nil
}

// admit starts to serve a connection, if it is from the job's user and there is room for it.
func (s *Server) admit(conn net.Conn) error {
	from := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	to := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	owner, err := tcpowner.Peer(from, to)
	if err != nil {
		return err
	}
	if owner != s.config.UID {
		return fmt.Errorf("it is from uid %d, and the job belongs to uid %d", owner, s.config.UID)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	// A rank's next program may connect before the end of its last connection has been noticed.
	if open := len(s.conns); open >= 2*len(s.localRanks)+extraConnections {
		s.config.Notify(fmt.Sprintf("an MPI program was refused, since %d are connected on its node already", open))
		return fmt.Errorf("%d are open already", open)
	}
	s.conns[conn] = true
	s.goroutines.Go(func() { s.serveClient(newClient(conn)) })
	return nil
}

// serveClient answers a client until its connection ends, and then cleans up after it.
func (s *Server) serveClient(c *client) {
	var writer sync.WaitGroup
	writer.Go(c.writeReplies)
	err := s.serveRequests(c)

	server := c.server
	if server == nil { // The handshake has failed.
		server = s
	}
	server.handleDisconnect(c, err)
	c.hangUp()
	writer.Wait()
	s.mu.Lock()
	delete(s.conns, c.conn)
	s.mu.Unlock()

	if isStandalone := server != s; isStandalone {
		if err := server.removeUserFiles(); err != nil {
			s.config.Log.Warn("cleaning up after an MPI program", "step", s.config.Name, "error", err)
		}
	}
}

// serveRequests tells the two protocols apart by their first byte. It returns why the connection has ended.
func (s *Server) serveRequests(c *client) error {
	if err := c.conn.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(c.conn, maxPMI1Line)
	first, err := reader.Peek(1)
	if err != nil {
		return err
	}
	if first[0] == 'c' { // PMI-1 starts with "cmd=".
		return s.servePMI1(c, reader)
	}
	return s.servePMIx(c, reader)
}

func (c *client) writeReplies() {
	for {
		select {
		case reply := <-c.replies:
			if _, err := reply.WriteTo(c.conn); err != nil {
				return // The goroutine that reads gets an error too, and reports it.
			}
		case <-c.disconnected:
			return
		}
	}
}

// reply queues one reply, made of these parts, and never blocks. A client that reads none loses its connection.
func (c *client) reply(parts ...[]byte) {
	select {
	case c.replies <- parts:
	default:
		c.hangUp()
	}
}

func (c *client) hangUp() {
	_ = c.conn.Close() // This fails only if it is closed already.
}

// isHangUp reports whether an error means only that one side has closed the connection.
func isHangUp(err error) bool {
	for _, hangUp := range []error{io.EOF, io.ErrUnexpectedEOF, unix.ECONNRESET, net.ErrClosed} {
		if errors.Is(err, hangUp) {
			return true
		}
	}
	return false
}
