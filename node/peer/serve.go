package peer

// This file is the end that answers requests about this node's jobs.

import (
	"context"
	"net"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/socket"
)

// Register has the bus give other daemons' requests to this service. Their streams are closed when ctx ends.
func (s *Service) Register(ctx context.Context) {
	s.Member.Bus().Handle(protocolName, func(conn net.Conn, _ bus.Peer) { s.serveStream(ctx, conn) })
}

func (s *Service) serveStream(ctx context.Context, conn net.Conn) {
	ctx, closeConn := context.WithCancel(ctx)
	defer closeConn()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var request Request
	if err := wire.ReadWithin(conn, socket.RequestTimeout, api.MaxRequest, &request); err != nil {
		return
	}
	s.answer(ctx, conn, request)
}

// answer sends the response to a request, and whatever follows it. The caller closes conn.
func (s *Service) answer(ctx context.Context, conn net.Conn, request Request) {
	switch {
	case s.Agent == nil:
		socket.Refuse(conn, noAnswerError(s.Node, errNoAgent))
	case request.Attach != nil || request.Watch != nil:
		s.attach(ctx, conn, request)
	case request.Shortcut != nil:
		offer, err := s.offerShortcut(ctx, *request.Shortcut, request.By)
		socket.Respond(conn, wire.Marshal(offer), err)
	case request.Live != nil:
		usage, err := s.Runner.Live(ctx, *request.Live)
		socket.Respond(conn, wire.Marshal(usage), err)
	case request.Logs != nil:
		s.Logs.Send(ctx, conn, request.By.UID, request.Logs)
	case request.Tail != nil && request.Tail.Last != nil:
		tail, err := s.Logs.Tail(socket.UntilHangUp(ctx, conn), request.By.UID, request.Tail)
		socket.Respond(conn, wire.Marshal(tail), err)
	default:
		socket.Refuse(conn, api.Errorf(api.Invalid, "%s does not know this request; upgrade skerry on it", s.Node))
	}
}

// attach joins conn to the supervisor's streams of a step, until either ends.
func (s *Service) attach(ctx context.Context, conn net.Conn, request Request) {
	streams, err := s.openStep(ctx, request)
	if err == nil {
		defer streams.Close()
	}
	if ctx.Err() != nil {
		return // A daemon that is stopping only hangs up, so that srun attaches again to the next one.
	}
	if socket.Respond(conn, nil, err) {
		splice(conn, streams)
	}
}

func (s *Service) openStep(ctx context.Context, request Request) (net.Conn, error) {
	step := request.Attach
	open := s.Runner.Attach
	by := request.By
	if request.Watch != nil {
		step = request.Watch
		open = s.Runner.Watch
		by.Admin = false // What a user types, and is shown, is not for admins to watch.
	}
	if err := s.Agent.Admit(ctx, *step, by); err != nil {
		return nil, err
	}
	return open(ctx, step.Run, step.Step)
}
