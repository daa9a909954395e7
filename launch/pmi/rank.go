package pmi

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

type rank struct {
	client     *client // Of the program that has begun and not finalized.
	unfinished bool    // A program went away without finalizing.
	committed  *commit
	unshared   bool      // Other nodes lack what it has committed.
	exit       *job.Exit // Of its task.
}

// finalize needs s.mu.
func (s *Server) finalize(c *client) {
	if r := s.ranks[c.rank]; r.client == c {
		r.client = nil
	}
}

func (s *Server) depart(c *client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(c.gone)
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
	r.client = nil
	r.unfinished = true
	if s.size > 1 {
		// If the task itself is ending, its exit says more. Otherwise a wrapper has outlived the program.
		s.after(exitWait, func() {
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
	r.exit = &exit
	s.reviewLookups(number)
	s.supply(number)
	s.checkRounds()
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

// sparesStep reports whether a failure leaves the step be: it is someone's shell, and no other rank would wait.
func (s *Server) sparesStep() bool { return s.config.Interactive && s.size == 1 }

// fail needs s.mu. Only the node's first failure is news.
func (s *Server) fail(rank int, exit job.Exit, what string) {
	if s.failed || s.closed {
		return
	}
	if s.sparesStep() {
		s.config.Notify(fmt.Sprintf("rank %d %s", rank, what))
		return
	}
	if exit == (job.Exit{}) {
		exit.Code = 1
	}
	s.failed = true
	s.config.Send(Message{Failure: &Failure{Rank: rank, Exit: exit, What: what}})
}
