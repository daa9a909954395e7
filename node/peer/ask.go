package peer

// This file is the end that asks a node, for a command on this machine.

import (
	"context"
	"errors"
	"net"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/socket"
)

const (
	// peerTimeout bounds the dial of a node, and the whole of a question about usage.
	peerTimeout = 3 * time.Second
	// maxResponse is as much as a command accepts.
	maxResponse = 1 << 30
)

// Relay lets a node answer a command directly: its response and all that follows go to the command's connection.
func (s *Service) Relay(ctx context.Context, command net.Conn, node string, request Request) {
	if node == s.Node {
		s.answer(ctx, command, request)
		return
	}
	conn, err := s.send(ctx, node, request)
	if err == nil {
		splice(command, conn)
		return
	}
	if ctx.Err() == nil { // A daemon that is stopping only hangs up, so that the command asks the next one.
		socket.Refuse(command, err)
	}
}

// Live asks a node what a run uses there just now.
func (s *Service) Live(ctx context.Context, node string, run job.Run) (contract.LiveUsage, error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	if node == s.Node && s.Agent == nil {
		return contract.LiveUsage{}, noAnswerError(node, errNoAgent)
	}
	if node == s.Node {
		return s.Runner.Live(ctx, run)
	}
	var usage contract.LiveUsage
	conn, err := s.dial(ctx, node)
	if err != nil {
		return usage, err
	}
	var response api.Response
	if err := wire.Exchange(ctx, conn, Request{Live: &run}, maxResponse, &response); err != nil {
		return usage, err
	}
	if response.Error != nil {
		return usage, response.Error
	}
	err = wire.Unmarshal(response.Body, &usage)
	return usage, err
}

// send sends a request to another node, and returns the stream with the response still unread.
func (s *Service) send(ctx context.Context, node string, request Request) (net.Conn, error) {
	conn, err := s.dial(ctx, node)
	if err != nil {
		return nil, err
	}
	if err := wire.Write(conn, request); err != nil {
		return nil, noAnswerError(node, err)
	}
	return conn, nil
}

// dial opens a stream to another node. The stream is closed when ctx ends.
func (s *Service) dial(ctx context.Context, node string) (net.Conn, error) {
	peer, found := s.Member.Lookup(node)
	if !found {
		return nil, api.Errorf(api.Unreachable, "no node called %.63q has been heard of here", node)
	}
	dialCtx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	conn, err := s.Member.Bus().DialPooled(dialCtx, peer, protocolName)
	if err != nil {
		return nil, noAnswerError(node, err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}

var errNoAgent = errors.New("it is down")

func noAnswerError(node string, err error) error {
	return api.Errorf(api.Unreachable, "%s does not answer: %v", node, err)
}
