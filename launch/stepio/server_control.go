package stepio

// This file takes srun's connections and control messages, and passes on those that the supervisor must act on.

import (
	"errors"
	"net"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/stepio/mux"
)

// maxCauseDetail bounds the text that srun can put in a step's record, in bytes.
const maxCauseDetail = 1000

// Request is something that the supervisor should do to the step on this node. Exactly one field is set.
type Request struct {
	// Signal goes to each task, and INT to its process group. KILL, STOP and CONT reach every process of the step.
	Signal int
	// Stop ends the step, with TERM and then KILL, and becomes the cause in its result.
	Stop *job.Cause
	// Kill is Stop with no TERM and no wait. It also cuts short the wait of a step that is already stopping.
	Kill *job.Cause
}

// Attach takes over a connection from srun, whose owner the caller has checked, and closes it in the end.
// It may be called at any time, even after Drain, and again whenever a connection has broken.
func (s *Server) Attach(conn net.Conn) {
	go func() {
		if err := s.srun.Serve(conn); errors.Is(err, mux.ErrProtocol) {
			s.logFailure("serving srun", err)
		}
	}()
}

// Requests returns a channel that the supervisor must read until shortly before Finish. It is never closed.
func (s *Server) Requests() <-chan Request { return s.requests }

// askSupervisor drops a request that comes too late.
func (s *Server) askSupervisor(request Request) {
	select {
	case s.requests <- request:
	case <-s.finished:
	}
}

// send queues a control message for srun, and never blocks.
func (s *Server) send(message serverMessage) { s.srun.Post(controlChannel, 0, wire.Marshal(message)) }

// handleControl acts on one control message from srun.
func (s *Server) handleControl(_ int32, data []byte) (more bool) {
	var message clientMessage
	if err := wire.Unmarshal(data, &message); err != nil {
		s.logFailure("reading a control message from srun", err)
		return true
	}
	switch {
	case message.Kill != nil:
		s.askSupervisor(Request{Kill: s.sanitizeCause(message.Kill)})
	case message.MPI != nil:
		s.deliverToPMI(*message.MPI)
	case message.Stop != nil:
		s.askSupervisor(Request{Stop: s.sanitizeCause(message.Stop)})
	case message.Signal > 0:
		s.askSupervisor(Request{Signal: message.Signal})
	case message.Resize != nil:
		s.resizeTerminal(*message.Resize)
	case message.BrokenPipe == stdout || message.BrokenPipe == stderr:
		s.mu.Lock()
		s.brokenPipe[message.BrokenPipe] = true
		s.mu.Unlock()
	}
	return true
}

// sanitizeCause keeps only what srun may say. It runs as the user, so it must not blame a node or another person:
// anything but a task's failure or a bad launch becomes a cancel by the job's user.
func (s *Server) sanitizeCause(claimed *job.Cause) *job.Cause {
	cause := &job.Cause{
		Kind:   claimed.Kind,
		Step:   &s.config.Step.ID,
		Detail: claimed.Detail[:min(len(claimed.Detail), maxCauseDetail)],
		Exit:   claimed.Exit,
	}
	if isNodeOfStep := s.config.Step.On(claimed.Node) != nil; isNodeOfStep {
		cause.Node = claimed.Node
	}
	if claimed.Kind != job.ByTask && claimed.Kind != job.ByBadLaunch {
		cause.Kind = job.ByCancel
		cause.By = s.config.Job.User.Name
		cause.ByUID = s.config.Job.User.UID
	}
	return cause
}
