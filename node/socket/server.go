package socket

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
	"skerry/launch/contract"
	"skerry/node/token"
)

const (
	// checkFileEvery is how often the server looks whether the socket's file has been removed.
	checkFileEvery = time.Second
	// acceptRetryPause gives the daemon time to free a descriptor.
	acceptRetryPause = 50 * time.Millisecond
)

// Handler answers one call. The connection is closed when it returns, and when ctx ends because the daemon stops.
type Handler func(ctx context.Context, call *Call)

// Authenticator checks the token of a call with this op.
type Authenticator func(text, op string) (token.Claims, error)

// Server is the daemon's end of the socket.
type Server struct {
	// Authenticate must be set before Serve, if the server's own process calls with tokens.
	Authenticate Authenticator

	path    string
	log     *slog.Logger
	quotas  *quotas
	problem atomic.Pointer[contract.Problem]

	listener *listener      // Only Serve uses it while Serve runs.
	workers  sync.WaitGroup // These are the accept loop and a goroutine for each connection. Serve waits for them.
}

// Listen makes the socket. Commands can connect from then on, and wait until Serve runs.
func Listen(path string, log *slog.Logger) (*Server, error) {
	listener, err := listen(path)
	if err != nil {
		return nil, err
	}
	return &Server{path: path, log: log, quotas: newQuotas(), listener: listener}, nil
}

// Close stops listening. It must not be called while Serve runs.
func (s *Server) Close() {
	_ = s.listener.Close() // Serve may have closed it already.
}

// Problem says that commands cannot reach the daemon, or is nil.
func (s *Server) Problem() *contract.Problem { return s.problem.Load() }

// Serve gives calls to the handler until ctx ends. It makes the socket anew whenever its file is gone.
func (s *Server) Serve(ctx context.Context, handler Handler) {
	s.startAccepting(ctx, handler)
	for wake.After(ctx, checkFileEvery) {
		if s.listener.isAt(s.path) {
			s.problem.Store(nil)
			continue
		}
		if s.replaceListener() {
			s.startAccepting(ctx, handler)
		}
	}
	s.Close()
	s.workers.Wait()
}

// startAccepting starts a goroutine that accepts connections until the current listener is closed.
func (s *Server) startAccepting(ctx context.Context, handler Handler) {
	listener := s.listener
	s.workers.Go(func() {
		for {
			conn, err := listener.AcceptUnix()
			switch {
			case err == nil:
				s.workers.Go(func() { s.serveConnection(ctx, conn, handler) })
			case errors.Is(err, net.ErrClosed):
				return
			default:
				wake.After(ctx, acceptRetryPause) // The daemon is out of descriptors.
			}
		}
	})
}

// replaceListener reports whether it could make a new socket in place of one whose file is gone.
func (s *Server) replaceListener() bool {
	next, err := listen(s.path)
	if err != nil {
		problem := &contract.Problem{
			What:   "its daemon has lost its socket, so commands there cannot reach it: " + err.Error(),
			Remedy: "make way for the socket on that node, and it returns by itself",
			Unfit:  true,
		}
		if earlier := s.problem.Swap(problem); earlier == nil {
			s.log.Error("the socket is gone, and cannot be made anew", "error", err)
		}
		return false
	}
	s.log.Warn("the socket was gone, and has been made anew", "socket", s.path)
	s.problem.Store(nil)
	s.Close() // A command that was still in the old backlog calls again.
	s.listener = next
	return true
}
