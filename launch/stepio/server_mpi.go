package stepio

// This file runs the node's PMI server, and carries its messages to and from the coordinator in srun (client_mpi.go).
//
// When one rank of an MPI program fails, others soon fail because of it. So a node does not end the step by itself at
// once. It tells srun, which picks the first failure and has every node kill the step with that as its cause.

import (
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/pmi"
)

// killRequestTimeout is how long a node with a failed rank waits for srun's request to kill the step.
// After that it kills the step itself, since srun may be stopped or out of reach.
const killRequestTimeout = 600 * time.Millisecond

// serverMPI is a node's part in starting an MPI program.
type serverMPI struct {
	// startOnce sets server and startErr. The server stays nil with --mpi=none.
	startOnce sync.Once
	server    *pmi.Server
	startErr  error

	// stopping is closed, through stopOnce, when the step has been told to end.
	stopping chan struct{}
	stopOnce sync.Once
}

// pmiServer returns the PMI server, or nil if the step has none. It starts the server on first use.
func (s *Server) pmiServer() (*pmi.Server, error) {
	s.mpi.startOnce.Do(func() {
		if !s.config.Step.Options.NoMPI {
			s.mpi.server, s.mpi.startErr = pmi.Listen(s.pmiConfig())
		}
	})
	return s.mpi.server, s.mpi.startErr
}

func (s *Server) pmiConfig() pmi.Config {
	j := s.config.Job
	step := s.config.Step
	return pmi.Config{
		// The time tells apart the runs of a job, and clusters that have a machine in common.
		Name:        fmt.Sprintf("skerry.%d.%s.%x", j.ID, step.ID, step.Started.UnixMicro()),
		Allocs:      step.Allocs,
		Node:        s.nodeIndex,
		UID:         j.User.UID,
		Dir:         filepath.Join(s.config.Scratch, "pmix."+step.ID.String()),
		AsUser:      s.config.AsUser,
		Interactive: step.Options.Terminal != nil,
		Send:        s.sendToCoordinator,
		Notify:      func(sentence string) { s.Notice("skerry: " + sentence) },
		Log:         s.config.Log,
	}
}

// Stopping says that the step has been told to end, so that the deaths of its ranks no longer count as failures.
func (s *Server) Stopping() {
	s.mpi.stopOnce.Do(func() { close(s.mpi.stopping) })
}

// sendToCoordinator is called by the PMI server, and must not block.
func (s *Server) sendToCoordinator(message pmi.Message) {
	if message.Failure == nil {
		s.send(serverMessage{MPI: &message})
		return
	}
	if isClosed(s.mpi.stopping) {
		return
	}
	s.send(serverMessage{MPI: &message})
	time.AfterFunc(killRequestTimeout, func() {
		if !isClosed(s.mpi.stopping) {
			s.askSupervisor(Request{Kill: message.Failure.Cause(s.config.Step)})
			s.Stopping()
		}
	})
}

// deliverToPMI passes on a message from the coordinator.
func (s *Server) deliverToPMI(message pmi.Message) {
	if server, _ := s.pmiServer(); server != nil { // PrepareTask reports a server that could not start.
		server.Deliver(message)
	}
}

// reportExitToPMI waits, if a rank on this node has failed, until the step has been told to end. The step would
// otherwise finish here before the failure had become its cause.
func (s *Server) reportExitToPMI(rank int, exit job.Exit) {
	server, _ := s.pmiServer()
	if server == nil {
		return
	}
	if failed := server.Exited(rank, exit); failed {
		<-s.mpi.stopping
	}
}

func (s *Server) closePMIServer() {
	s.mpi.startOnce.Do(func() {}) // A server that has not started by now never will.
	if s.mpi.server != nil {
		s.logFailure("cleaning up after MPI", s.mpi.server.Close())
	}
}
