package pmi

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"skerry/job"
)

// Config says which step and which node a Server is for.
type Config struct {
	// Name must differ for each step, since libraries name their shared memory after it. It contains no spaces.
	Name   string
	Allocs []job.StepAlloc
	// Node is the index of this node in Allocs.
	Node int
	// UID is the job's user, whose connections alone are served.
	UID uint32
	// Dir is created for the libraries' files if a rank asks, and Close removes it.
	Dir string
	// AsUser runs f with the user's rights.
	AsUser func(f func() error) error
	// Interactive says that rank 0 has a terminal, and so may be someone's shell.
	Interactive bool
	// Send passes a message on to the coordinator. It must not block, or call the Server.
	Send func(Message)
	// Notify shows a sentence to the user. It must not block either, or call the Server.
	Notify func(string)
	Log    *slog.Logger
}

// Server serves the ranks of one step on one node. Its exported methods may be called from any goroutine.
type Server struct {
	config Config
	// size is the number of ranks on all nodes.
	size int
	// kvsName is the name of PMI-1's key-value store, after which its libraries name their shared memory.
	kvsName  string
	listener net.Listener
	// goroutines counts the one that accepts connections, and the one that serves each.
	goroutines sync.WaitGroup

	// peersKnown is closed when it is known whether tasks other than rank 0 run MPI programs, or no longer matters.
	peersKnown     chan struct{}
	markPeersKnown func()

	// These are computed on first use, so that they cost nothing in a step that does not use MPI.
	nodeOfRank     func() []int
	jobInfo        func() ([]byte, error)
	processMapping func() string

	// mu guards all that follows.
	mu     sync.Mutex
	closed bool
	// failed says that the coordinator has been sent a Failure.
	failed bool
	// toldOfMpirun says that the user has been told of a request that only mpirun serves.
	toldOfMpirun bool
	conns        map[net.Conn]bool
	// localRanks has an element for each rank on this node, and for no other.
	localRanks map[int]*localRank
	// reportedExits has the exits that the coordinator has told of.
	reportedExits []Failure
	// standalonePrograms counts the programs that have been given a server of their own.
	standalonePrograms int

	store  store
	fences fenceTable
	gets   getTable
	files  userFiles
}

// Listen starts a server. Both protocols use one port on loopback, since their clients speak only TCP.
func Listen(config Config) (*Server, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, fmt.Errorf("listening for MPI ranks: %w; bring up the loopback interface, or give --mpi=none", err)
	}
	s := newServer(config)
	s.listener = listener
	s.goroutines.Go(s.acceptClients)
	return s, nil
}

func newServer(config Config) *Server {
	s := &Server{
		config:     config,
		kvsName:    config.Name,
		peersKnown: make(chan struct{}),
		conns:      map[net.Conn]bool{},
		localRanks: map[int]*localRank{},
		store:      newStore(),
		fences:     newFenceTable(),
		gets:       newGetTable(),
		files:      userFiles{toDelete: map[string]bool{}},
	}
	for _, alloc := range config.Allocs {
		s.size += len(alloc.Ranks)
	}
	for _, rank := range s.localAlloc().Ranks {
		s.localRanks[rank] = &localRank{}
	}
	s.markPeersKnown = sync.OnceFunc(func() { close(s.peersKnown) })
	s.nodeOfRank = sync.OnceValue(s.findNodeOfEachRank)
	s.processMapping = sync.OnceValue(func() string { return formatProcessMapping(s.nodeOfRank()) })
	s.jobInfo = sync.OnceValues(s.prepareJobInfo)
	return s
}

func (s *Server) localAlloc() *job.StepAlloc { return &s.config.Allocs[s.config.Node] }

func (s *Server) isLocal(rank int) bool { return s.localRanks[rank] != nil }

// findNodeOfEachRank returns, by rank, the index of the rank's node.
func (s *Server) findNodeOfEachRank() []int {
	nodes := make([]int, s.size)
	for node, alloc := range s.config.Allocs {
		for _, rank := range alloc.Ranks {
			nodes[rank] = node
		}
	}
	return nodes
}

// Env returns the environment variables that lead a rank to the server.
func (s *Server) Env(rank int) []string {
	address := s.listener.Addr().String()
	return []string{
		"PMIX_NAMESPACE=" + s.config.Name,
		"PMIX_RANK=" + strconv.Itoa(rank),
		"PMIX_SERVER_URI21=skerry.0;tcp4://" + address, // The 21 in the name selects the encoding.
		// Told of an older server, clients take the ranks on their own node for those of any node that they ask about.
		"PMIX_VERSION=3.2.0",
		"PMIX_HOSTNAME=" + s.localAlloc().Node,
		"PMIX_GDS_MODULE=hash",
		"PMIX_SECURITY_MODE=native",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
		"PMI_PORT=" + address,
		"PMI_ID=" + strconv.Itoa(rank),
		"MPIR_CVAR_PMI_VERSION=1",                     // MPICH 5 aborts when it has a choice.
		"I_MPI_NODEMAP_ALGORITHM=pmi_process_mapping", // Intel MPI otherwise assumes equal blocks of ranks.
	}
}

// Deliver takes a message from the coordinator.
func (s *Server) Deliver(message Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case message.Fence != nil:
		s.handleCompletedFence(message.Fence)
	case message.Withdrawal != nil:
		s.handleWithdrawal(message.Withdrawal)
	case message.DataRequest != nil:
		s.handleDataRequest(*message.DataRequest)
	case message.DataReply != nil:
		s.handleDataReply(*message.DataReply)
	case message.Exited != nil:
		s.handleReportedExit(*message.Exited)
	case message.PeerJoined:
		s.markPeersKnown()
	}
}

// afterLocked calls f after a delay, with s.mu held, unless the server has been closed by then.
func (s *Server) afterLocked(delay time.Duration, f func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			f()
		}
	})
}

// Close stops serving, and deletes the files that the ranks have left to their launcher.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	s.markPeersKnown()
	errListener := s.listener.Close()
	for conn := range s.conns {
		_ = conn.Close() // This fails only if it is closed already.
	}
	s.mu.Unlock()

	s.goroutines.Wait()
	errFiles := s.removeUserFiles()
	return errors.Join(errListener, errFiles)
}
