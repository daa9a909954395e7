package pmi

// This file follows each local rank to its end, and fails the step if the others would then wait for it for ever.

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// exitTimeout is how long the exit of a task and the end of its connection wait for each other.
// They come in either order, and each may have more to say about what went wrong.
const exitTimeout = 250 * time.Millisecond

// localRank is a rank on this node. The server's lock guards it.
type localRank struct {
	// client is the program that has connected and not yet finalized, if there is one.
	client *client
	// leftUnfinalized says that the last program disconnected without calling MPI_Finalize.
	leftUnfinalized bool
	// committed is what the program has published by PMIx. It is nil before its first commit.
	committed *committedData
	// hasUnsentData says that other nodes lack some of that.
	hasUnsentData bool
	// exit is set once the rank's task has ended.
	exit *job.Exit
}

// finalize notes a program's MPI_Finalize, after which it may go. The caller must hold s.mu.
func (s *Server) finalize(c *client) {
	if local := s.localRanks[c.rank]; local.client == c {
		local.client = nil
	}
}

// abort notes a program's MPI_Abort. The caller must hold s.mu.
func (s *Server) abort(c *client, code int) {
	status := code & 0xff // An exit status has only one byte.
	s.fail(c.rank, job.Exit{Code: status}, fmt.Sprintf("called MPI_Abort with code %d", code))
}

// handleDisconnect deals with the end of a connection, for which err is the reason.
func (s *Server) handleDisconnect(c *client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(c.disconnected)
	if c.rank == noRank {
		if !isHangUp(err) {
			s.config.Log.Warn("an MPI connection was refused", "step", s.config.Name, "error", err)
		}
		return
	}
	if !isHangUp(err) {
		s.fail(c.rank, job.Exit{Code: 1}, "made a request that cannot be served: "+err.Error())
	}
	local := s.localRanks[c.rank]
	if hasFinalized := local.client != c; hasFinalized {
		return
	}
	local.client = nil
	local.leftUnfinalized = true
	if s.size > 1 {
		// If the task itself is ending, its exit comes first and says more. Otherwise a wrapper outlives the program.
		s.afterLocked(exitTimeout, func() {
			s.fail(c.rank, job.Exit{Code: 1}, "ended its program without calling MPI_Finalize")
		})
	}
}

// Exited tells the server that a local rank's task has ended. It reports whether the server has sent a Failure, for
// this rank or for any other.
func (s *Server) Exited(rank int, exit job.Exit) (failed bool) {
	s.awaitDisconnect(rank)

	s.mu.Lock()
	defer s.mu.Unlock()
	local := s.localRanks[rank]
	isUnfinalized := local.client != nil || local.leftUnfinalized
	if isUnfinalized && s.size > 1 {
		what := describeExit(exit)
		if exit.Signal == 0 {
			what += " without calling MPI_Finalize"
		}
		s.fail(rank, exit, what)
	}
	local.exit = &exit
	s.retryGets(rank)
	s.answerDataRequest(rank)
	s.failIfAnyFenceIsStuck()
	return s.failed
}

// awaitDisconnect gives the server a moment to read a rank's last requests, which may include an abort.
func (s *Server) awaitDisconnect(rank int) {
	s.mu.Lock()
	c := s.localRanks[rank].client
	s.mu.Unlock()
	if c == nil {
		return
	}
	select {
	case <-c.disconnected:
	case <-time.After(exitTimeout):
	}
}

// handleReportedExit takes the coordinator's news that a task has ended, on any node. The caller must hold s.mu.
func (s *Server) handleReportedExit(exit Failure) {
	if exit.Rank < 0 || exit.Rank >= s.size {
		return
	}
	isKnown := slices.ContainsFunc(s.reportedExits, func(known Failure) bool { return known.Rank == exit.Rank })
	if !isKnown {
		s.reportedExits = append(s.reportedExits, exit)
	}
	s.markPeersKnown()
	s.failIfAnyFenceIsStuck()
}

func describeExit(exit job.Exit) string {
	if exit.Signal != 0 {
		return fmt.Sprintf("was killed by signal %d (%v)", exit.Signal, unix.Signal(exit.Signal))
	}
	return fmt.Sprintf("exited with code %d", exit.Code)
}

// stepSurvivesFailures reports whether the step is someone's shell, and has no other rank that could wait in vain.
func (s *Server) stepSurvivesFailures() bool { return s.config.Interactive && s.size == 1 }

// fail asks for the step to be ended because of a rank. Only the node's first failure is sent.
// What completes a sentence that starts as "rank 3". The caller must hold s.mu.
func (s *Server) fail(rank int, exit job.Exit, what string) {
	if s.failed || s.closed {
		return
	}
	if s.stepSurvivesFailures() {
		s.config.Notify(fmt.Sprintf("rank %d %s", rank, what))
		return
	}
	if exit == (job.Exit{}) { // A step that has failed must not report success.
		exit.Code = 1
	}
	s.failed = true
	s.config.Send(Message{Failure: &Failure{Rank: rank, Exit: exit, What: what}})
}
