// Package pmi lets the ranks of an MPI program find each other. It serves PMIx,
// for Open MPI, and PMI-1, for MPICH and Intel MPI.
//
// Each node of a step has a [Server], and the step has one [Hub]. They own no
// transport: the caller carries each [Message] between them, in order and once.
// A fence costs each node one message to the hub and one back.
package pmi

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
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
