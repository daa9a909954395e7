// Package pmi lets the ranks of an MPI program find each other. It serves PMIx,
// for Open MPI, and PMI-1, for MPICH and Intel MPI.
//
// Each node of a step has a [Server], and the step has one [Hub]. They own no
// transport: the caller carries each [Message] between them, in order and once.
// A fence costs each node one message to the hub and one back.
//
// No rank may wait in silence for what can never come. Its request fails, or else a [Failure] ends the step.
//
// A step may span releases, so a server or hub ignores the fields of a Message that it does not know.
package pmi

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"

	"skerry/job"
)

const (
	// maxOwed bounds the replies that one rank may be waiting for, or have left unread.
	maxOwed = 1024
	// greetingWait is how long a connection may take to say which rank it is.
	greetingWait = time.Minute
	// spareConnections bounds the programs that run alone at once, as those of a parallel test suite do.
	spareConnections = 256
	// exitWait is how long a rank's exit and the end of its connection wait for each other.
	exitWait = 250 * time.Millisecond
)

// Config is what a Server is made for.
type Config struct {
	// Name must differ for each step, since libraries name their shared memory after it. It holds no spaces.
	Name   string
	Allocs []job.StepAlloc
	Node   int // The place of this one among Shares.
	UID    uint32
	// Dir is made for the libraries' files if a rank asks, and removed by Close.
	Dir string
	// AsUser runs f with the user's rights.
	AsUser func(f func() error) error
	// Interactive says that rank 0 has a terminal, and so may be someone's shell.
	Interactive bool
	// Send passes a message on to the hub. It must not block, or call the Server.
	Send func(Message)
	// Notify shows a sentence to the user, under the same terms as Send.
	Notify func(string)
	Log    *slog.Logger
}

// Server serves the ranks of one step on one node.
type Server struct {
	config Config
	size   int
	// storeName is what PMI-1 calls the program. Libraries name shared memory after it.
	storeName string
	// slowStart is how long a program's first fence may take before the user is told.
	slowStart time.Duration
	// settled is closed when it is known whether other tasks than rank 0 run MPI programs, or no longer matters.
	settled  chan struct{}
	settle   func()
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
	toldSlow  bool
	solos     int // The programs that have run alone.
	exchange
}

func newServer(c Config) *Server {
	s := &Server{
		config: c, storeName: c.Name, slowStart: time.Minute, settled: make(chan struct{}),
		conns: map[net.Conn]bool{}, ranks: map[int]*rank{}, leftovers: map[string]bool{}, exchange: newExchange(),
	}
	s.settle = sync.OnceFunc(func() { close(s.settled) })
	for _, share := range c.Allocs {
		s.size += len(share.Ranks)
	}
	for _, r := range c.Allocs[c.Node].Ranks {
		s.ranks[r] = &rank{}
	}
	s.nodeOf = sync.OnceValue(func() []int { return nodesOfRanks(c.Allocs) })
	s.mapping = sync.OnceValue(func() string { return processMapping(s.nodeOf()) })
	s.jobInfo = sync.OnceValues(s.describeJob)
	return s
}

func nodesOfRanks(shares []job.StepAlloc) []int {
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
	address := s.listener.Addr().String()
	number := strconv.Itoa(rank)
	return []string{
		"PMIX_NAMESPACE=" + s.config.Name,
		"PMIX_RANK=" + number,
		"PMIX_SERVER_URI21=skerry.0;tcp4://" + address, // The suffix selects the encoding.
		// The clients of an older server take the ranks on their own node for those of any node that they ask about.
		"PMIX_VERSION=3.2.0",
		"PMIX_HOSTNAME=" + s.config.Allocs[s.config.Node].Node,
		"PMIX_GDS_MODULE=hash",
		"PMIX_SECURITY_MODE=native",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
		"PMI_PORT=" + address,
		"PMI_ID=" + number,
		"MPIR_CVAR_PMI_VERSION=1",                     // MPICH 5 aborts when it has a choice.
		"I_MPI_NODEMAP_ALGORITHM=pmi_process_mapping", // Intel MPI otherwise assumes equal blocks.
	}
}

// after calls f with the lock held, unless the server has been closed by then.
func (s *Server) after(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			f()
		}
	})
}

// Close stops serving, and deletes as the user the files that the ranks left to their launcher.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	s.settle()
	err := s.listener.Close()
	for conn := range s.conns {
		_ = conn.Close() // It fails only if it is closed already.
	}
	s.mu.Unlock()
	s.workers.Wait()
	return errors.Join(err, s.removeFiles())
}

// removeFiles must come after the last request.
func (s *Server) removeFiles() error {
	if !s.madeDir && len(s.leftovers) == 0 {
		return nil
	}
	return s.config.AsUser(func() (err error) {
		if s.madeDir {
			err = removeUnmounted(s.config.Dir)
		}
		for path := range s.leftovers {
			if errRemove := os.Remove(path); !errors.Is(errRemove, fs.ErrNotExist) {
				err = errors.Join(err, errRemove)
			}
		}
		return err
	})
}

// removeUnmounted leaves a directory that has a mount beneath it, since what is mounted there is not the step's.
func removeUnmounted(dir string) error {
	parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(filepath.Join(parent, filepath.Base(dir))))
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return fmt.Errorf("%s is left, because %s is mounted", dir, mounts[0].Mountpoint)
	}
	return os.RemoveAll(dir)
}
