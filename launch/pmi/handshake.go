package pmi

// This file decides, for both protocols, what becomes of a program that has said which rank it is.
//
// Usually it joins the step as that rank, and a rank may run one such program after another. But a program that has no
// other ranks to meet, and cannot be the step's own, runs standalone, as rank 0 of 1 on a server of its own. That is so
// for a program beside another in a step of one task, and for one in a terminal once other tasks have exited.

import (
	"fmt"
	"time"

	"skerry/job"
)

// peersTimeout is how long a program in a terminal waits to learn whether the other tasks run it too.
// After that it assumes that they do, since an older srun or node never says so.
const peersTimeout = 20 * time.Second

// completeHandshake sets the client's rank, and the server that answers it from now on.
func (s *Server) completeHandshake(c *client, rank int) error {
	if err := c.conn.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	// With `srun --pty bash` in a job of several tasks, the other shells have no input and exit at once.
	isInTerminal := s.config.Interactive && s.size > 1 && rank == 0
	if isInTerminal {
		select {
		case <-s.peersKnown:
		case <-time.After(peersTimeout):
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.isLocal(rank):
		return fmt.Errorf("rank %d is not on this node", rank)
	case isInTerminal && len(s.reportedExits) > 0:
		if s.standalonePrograms == 0 {
			s.config.Notify("the step's other tasks have exited, so an MPI program here runs as one rank; " +
				"start it with srun or mpirun for more")
		}
		s.newStandaloneServer().attach(c, 0)
	case s.localRanks[rank].client == nil:
		s.attach(c, rank)
		s.announceToTerminal(rank)
	case s.size == 1:
		s.newStandaloneServer().attach(c, 0)
	default:
		// Nothing tells which of the other ranks' programs goes with which, and a wrong guess would mix them up.
		const what = "started a second MPI program beside its first; give each program an srun of its own"
		s.fail(rank, job.Exit{Code: 1}, what)
		return fmt.Errorf("rank %d %s", rank, what)
	}
	return nil
}

// attach makes a client the current program of a rank, and forgets what the rank's last program has committed.
// The caller must hold s.mu, unless no other goroutine knows of s yet.
func (s *Server) attach(c *client, rank int) {
	local := s.localRanks[rank]
	s.store.size -= local.committed.size()
	*local = localRank{client: c, exit: local.exit}
	c.rank = rank
	c.server = s
}

// announceToTerminal lets rank 0 of an interactive step know that another rank runs an MPI program.
// The caller must hold s.mu.
func (s *Server) announceToTerminal(rank int) {
	if !s.config.Interactive || rank == 0 {
		return
	}
	switch {
	case s.isLocal(0):
		s.markPeersKnown()
	case rank == s.localAlloc().Ranks[0]: // One message from each node is enough.
		s.config.Send(Message{PeerJoined: true})
	}
}

// newStandaloneServer makes a server for one program of one rank. It has no listener, and lasts as long as that
// program's connection. It takes s.mu while it holds its own lock, so s must never take the locks in the other order.
// The caller must hold s.mu.
func (s *Server) newStandaloneServer() *Server {
	s.standalonePrograms++
	config := s.config
	config.Allocs = []job.StepAlloc{{Node: s.localAlloc().Node, Ranks: []int{0}}}
	config.Node = 0
	config.Dir = fmt.Sprintf("%s.%d", s.config.Dir, s.standalonePrograms)
	config.Send = func(message Message) {
		failure := message.Failure // The server of a step on one node sends nothing else.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fail(failure.Rank, failure.Exit, failure.What)
	}
	standalone := newServer(config)
	standalone.kvsName = fmt.Sprintf("%s.%d", config.Name, s.standalonePrograms)
	return standalone
}
