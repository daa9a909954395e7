package stepio

import (
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/pmi"
)

const (
	// verdictWait is how long a node with a failed rank waits for srun to name the first failure of the step.
	verdictWait = 600 * time.Millisecond
	// goneDelay spares the nodes a message about a task's exit when all tasks end together.
	goneDelay = 200 * time.Millisecond
)

// nodeMPI is a node's part in starting an MPI program.
type nodeMPI struct {
	once   sync.Once
	server *pmi.Server // Nil with --mpi=none.
	err    error
	judged chan struct{} // Closed when the step has been told to end.
	judge  func()
}

func (m *nodeMPI) isJudged() bool {
	select {
	case <-m.judged:
		return true
	default:
		return false
	}
}

// pmiServer starts the server on first use.
func (s *Step) pmiServer() (*pmi.Server, error) {
	s.mpi.once.Do(func() {
		c := &s.config
		if c.Step.Options.NoMPI {
			return
		}
		// The time tells apart the attempts at a job, and clusters that share a machine.
		name := fmt.Sprintf("skerry.%d.%s.%x", c.Job.ID, c.Step.ID, c.Step.Started.UnixMicro())
		s.mpi.server, s.mpi.err = pmi.Listen(pmi.Config{
			Name: name, Allocs: c.Step.Allocs, Node: s.node, UID: c.Job.User.UID, Dir: filepath.Join(c.Scratch, "pmix."+c.Step.ID.String()),
			AsUser: c.AsUser, Interactive: c.Step.Options.Terminal != nil, Send: s.sendMPI, Log: c.Log,
			Notify: func(sentence string) { s.Notice("skerry: " + sentence) },
		})
	})
	return s.mpi.server, s.mpi.err
}

// Stopping says that the step has been told to end, so that its ranks' deaths are no news.
func (s *Step) Stopping() { s.mpi.judge() }

func (s *Step) sendMPI(m pmi.Message) {
	if m.Failure != nil && s.mpi.isJudged() {
		return
	}
	s.report(report{MPI: &m})
	if m.Failure == nil {
		return
	}
	time.AfterFunc(verdictWait, func() { // srun may be stopped or out of reach.
		if !s.mpi.isJudged() {
			s.request(Request{Kill: m.Failure.Cause(s.config.Step)})
			s.mpi.judge()
		}
	})
}

// exitMPI keeps the step open on this node until a failure has become its cause.
func (s *Step) exitMPI(rank int, exit job.Exit) {
	if server, _ := s.pmiServer(); server != nil && server.Exited(rank, exit) {
		<-s.mpi.judged
	}
}

func (s *Step) closeMPI() {
	s.mpi.once.Do(func() {})
	if s.mpi.server != nil {
		s.warn("cleaning up after MPI", s.mpi.server.Close())
	}
}

// relay is srun's part. Its lock keeps each node's messages in the order of the hub's decisions.
type relay struct {
	mu   sync.Mutex
	hub  *pmi.Hub
	gone sync.Once
}

func (s *Session) relayMPI(from int, m pmi.Message) {
	if m.Failure != nil {
		s.emit(Event{Node: from, Failure: m.Failure.Cause(s.config.Step)})
		return
	}
	s.relay.mu.Lock()
	to, reply, err := s.relay.hub.Handle(from, m)
	s.postMPI(to, reply)
	s.relay.mu.Unlock()
	if err != nil {
		s.emit(Event{Node: from, Failure: &job.Cause{Kind: job.ByTask, Detail: err.Error(), Exit: &job.Exit{Code: 1}}})
	}
}

// postMPI needs the relay's lock.
func (s *Session) postMPI(to []int, m pmi.Message) {
	if len(to) == 0 {
		return
	}
	data := wire.Marshal(order{MPI: &m})
	for _, node := range to {
		s.nodes[node].Post(controlLane, 0, data)
	}
}

// noteExit tells all nodes of the step's first exit, which may be of a rank that never got as far as MPI_Init.
// Of a later one it tells only those that wait for that rank.
func (s *Session) noteExit(e *TaskExit) {
	s.relay.mu.Lock()
	s.postMPI(s.relay.hub.Exited(e.Rank, e.Exit))
	s.relay.mu.Unlock()
	s.relay.gone.Do(func() {
		time.AfterFunc(goneDelay, func() {
			s.relay.mu.Lock()
			defer s.relay.mu.Unlock()
			s.order(order{MPI: &pmi.Message{Gone: &pmi.Failure{Rank: e.Rank, Exit: e.Exit}}})
		})
	})
}
