// Package pmi lets the ranks of an MPI program find each other. It serves PMIx,
// for Open MPI, and PMI-1, for MPICH and Intel MPI.
//
// Each node of a step has a [Server], and the step has one [Hub]. They own no
// transport: the caller carries each [Message] between them, in order and once.
// A fence costs each node one message to the hub and one back.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

const (
	// maxOwed bounds the replies that one rank may be waiting for, or have left unread.
	maxOwed = 1024
	// greetingWait is how long a connection may take to say which rank it is.
	greetingWait = time.Minute
	// exitWait is how long a rank's exit and the end of its connection wait for each other.
	exitWait = 250 * time.Millisecond
)

// Config is what a Server is made for.
type Config struct {
	// Name must differ for each step, since libraries name their shared memory after it. It holds no spaces.
	Name   string
	Shares []job.StepShare
	Node   int // The place of this one among Shares.
	UID    uint32
	// Dir is made for the libraries' files if a rank asks, and removed by Close.
	Dir string
	// AsUser runs f with the user's rights.
	AsUser func(f func() error) error
	// Interactive spares the step when a program in it fails, as it is someone's shell.
	Interactive bool
	// Send passes a message on to the hub. It must not block, or call the Server.
	Send func(Message)
	Log  *slog.Logger
}

// Server serves the ranks of one step on one node.
type Server struct {
	config   Config
	size     int
	listener net.Listener
	workers  sync.WaitGroup
	// These cost nothing in a step that is not MPI.
	nodeOf  func() []int
	jobInfo func() ([]byte, error)
	mapping func() string

	mu        sync.Mutex
	closed    bool
	failed    bool
	conns     map[net.Conn]bool
	ranks     map[int]*rank // The local ones.
	leftovers map[string]bool
	madeDir   bool
	exchange
}

type rank struct {
	client     *client // Of the program that has begun and not finalized.
	unfinished bool    // A program went away without finalizing.
	committed  *commit
	unshared   bool // Other nodes lack what it has committed.
}

// client is one connection of a rank.
type client struct {
	rank    int
	conn    net.Conn
	replies chan net.Buffers
	gone    chan struct{}
	owed    int // Requests that wait for other ranks.
}

func newServer(c Config) *Server {
	s := &Server{config: c, conns: map[net.Conn]bool{}, ranks: map[int]*rank{}, leftovers: map[string]bool{}, exchange: newExchange()}
	for _, share := range c.Shares {
		s.size += len(share.Ranks)
	}
	for _, r := range c.Shares[c.Node].Ranks {
		s.ranks[r] = &rank{}
	}
	s.nodeOf = sync.OnceValue(func() []int { return nodesOfRanks(c.Shares) })
	s.mapping = sync.OnceValue(func() string { return processMapping(s.nodeOf()) })
	s.jobInfo = sync.OnceValues(s.describeJob)
	return s
}

func nodesOfRanks(shares []job.StepShare) []int {
	var nodeOf []int
	for _, share := range shares {
		nodeOf = append(nodeOf, share.Ranks...)
	}
	for node, share := range shares {
		for _, r := range share.Ranks {
			nodeOf[r] = node
		}
	}
	return nodeOf
}

// Listen starts a server. Both protocols share one port on loopback, as their clients speak only TCP.
func Listen(c Config) (*Server, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("listening for MPI ranks: %w; bring up the loopback interface, or give --mpi=none", err)
	}
	s := newServer(c)
	s.listener = listener
	s.workers.Go(s.accept)
	return s, nil
}

// Env lists the variables that lead a rank to the server.
func (s *Server) Env(rank int) []string {
	address, number := s.listener.Addr().String(), strconv.Itoa(rank)
	return []string{
		"PMIX_NAMESPACE=" + s.config.Name,
		"PMIX_RANK=" + number,
		"PMIX_SERVER_URI21=skerry.0;tcp4://" + address, // The suffix selects the encoding.
		"PMIX_HOSTNAME=" + s.config.Shares[s.config.Node].Node,
		"PMIX_GDS_MODULE=hash",
		"PMIX_SECURITY_MODE=native",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
		"PMI_PORT=" + address,
		"PMI_ID=" + number,
		"MPIR_CVAR_PMI_VERSION=1",                     // MPICH 5 aborts when it has a choice.
		"I_MPI_NODEMAP_ALGORITHM=pmi_process_mapping", // Intel MPI otherwise assumes equal blocks.
	}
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
	case len(s.conns) >= 2*len(s.ranks)+8:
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
	if err = errors.Join(errDeadline, err); err == nil && first[0] == 'c' {
		err = s.servePMI1(c, reader)
	} else if err == nil {
		err = s.servePMIx(c, reader)
	}
	s.depart(c, err)
	c.hangUp()
	writing.Wait()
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

// greet ties a connection to its rank. A rank may run one program after another.
func (s *Server) greet(c *client, number int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.ranks[number]
	switch {
	case r == nil:
		return fmt.Errorf("rank %d is not on this node", number)
	case r.client != nil:
		return fmt.Errorf("rank %d is connected already", number)
	}
	s.stored -= r.committed.size()
	c.rank, *r = number, rank{client: c}
	return c.conn.SetReadDeadline(time.Time{})
}

// finalize needs s.mu.
func (s *Server) finalize(c *client) {
	if r := s.ranks[c.rank]; r.client == c {
		r.client = nil
	}
}

func isHangUp(err error) bool {
	return slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, unix.ECONNRESET, net.ErrClosed}, func(end error) bool { return errors.Is(err, end) })
}

func (s *Server) depart(c *client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(c.gone)
	delete(s.conns, c.conn)
	r := s.ranks[c.rank]
	switch {
	case isHangUp(err):
	case r == nil:
		s.config.Log.Warn("an MPI connection was refused", "step", s.config.Name, "error", err)
	default:
		s.fail(c.rank, job.Exit{Code: 1}, "made a request that cannot be served: "+err.Error())
	}
	if r == nil || r.client != c {
		return
	}
	if r.client, r.unfinished = nil, true; s.size > 1 {
		// If the task itself is ending, its exit says more. Otherwise a wrapper has outlived the program.
		time.AfterFunc(exitWait, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.fail(c.rank, job.Exit{Code: 1}, "ended its program without calling MPI_Finalize")
		})
	}
}

// Exited says that a rank's task has ended. It reports whether this node has told the hub of a Failure.
func (s *Server) Exited(number int, exit job.Exit) (failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.ranks[number]
	if c := r.client; c != nil { // An abort may be waiting to be read.
		s.mu.Unlock()
		select {
		case <-c.gone:
		case <-time.After(exitWait):
		}
		s.mu.Lock()
	}
	if s.size > 1 && (r.client != nil || r.unfinished) {
		what := describeExit(exit)
		if exit.Signal == 0 {
			what += " without calling MPI_Finalize"
		}
		s.fail(number, exit, what)
	}
	return s.failed
}

func describeExit(exit job.Exit) string {
	if exit.Signal != 0 {
		return fmt.Sprintf("was killed by signal %d (%v)", exit.Signal, unix.Signal(exit.Signal))
	}
	return fmt.Sprintf("exited with code %d", exit.Code)
}

// abort needs s.mu. A status holds one byte, and must not say that all went well.
func (s *Server) abort(c *client, code int) {
	s.fail(c.rank, job.Exit{Code: code & 0xff}, fmt.Sprintf("called MPI_Abort with code %d", code))
}

// fail needs s.mu. Only the node's first failure is news.
func (s *Server) fail(rank int, exit job.Exit, what string) {
	if s.failed || s.closed || s.config.Interactive {
		return
	}
	if exit == (job.Exit{}) {
		exit.Code = 1
	}
	s.failed = true
	s.config.Send(Message{Failure: &Failure{Rank: rank, Exit: exit, What: what}})
}

// Close stops serving, and deletes as the user the files that the ranks left to their launcher.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	err := s.listener.Close()
	for conn := range s.conns {
		_ = conn.Close() // It fails only if it is closed already.
	}
	s.mu.Unlock()
	if s.workers.Wait(); !s.madeDir && len(s.leftovers) == 0 {
		return err
	}
	return errors.Join(err, s.config.AsUser(func() error {
		err := os.RemoveAll(s.config.Dir)
		for path := range s.leftovers {
			if errUnlink := unix.Unlink(path); errUnlink != nil && !errors.Is(errUnlink, unix.ENOENT) {
				err = errors.Join(err, &os.PathError{Op: "unlink", Path: path, Err: errUnlink})
			}
		}
		return err
	}))
}
