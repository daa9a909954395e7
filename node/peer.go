package node

import (
	"context"
	"errors"
	"net"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// peerProtocol is how one daemon asks another about the jobs on its node: a
// peerRequest, an api.Response, and for Attach and Logs the bytes that follow.
const peerProtocol = "peer"

const peerTimeout = 3 * time.Second

type peerRequest struct {
	By       state.Caller `json:"by"`
	Attach   *api.StepOf  `json:"attach,omitzero"`
	Shortcut *api.StepOf  `json:"shortcut,omitzero"`
	Live     *job.Run     `json:"live,omitzero"`
	Logs     *logFile     `json:"logs,omitzero"`
}

func (d *daemon) servePeer(ctx context.Context) func(net.Conn, bus.Peer) {
	return func(conn net.Conn, _ bus.Peer) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		var request peerRequest
		if errors.Join(conn.SetReadDeadline(time.Now().Add(requestTimeout)), wire.Read(conn, api.MaxRequest, &request), conn.SetReadDeadline(time.Time{})) == nil {
			d.answerPeer(ctx, conn, request)
		}
	}
}

func (d *daemon) answerPeer(ctx context.Context, conn net.Conn, request peerRequest) {
	switch {
	case request.Attach != nil:
		var step net.Conn
		err := d.agent.Admit(ctx, *request.Attach, request.By)
		if err == nil {
			step, err = d.runner.Attach(ctx, request.Attach.Run, request.Attach.Step)
		}
		if ctx.Err() == nil && respond(conn, nil, err) {
			splice(conn, step)
		} else if step != nil {
			_ = step.Close()
		}
	case request.Shortcut != nil:
		offer, err := d.offerShortcut(ctx, *request.Shortcut, request.By)
		respond(conn, wire.Marshal(offer), err)
	case request.Live != nil:
		live, err := d.runner.Live(ctx, *request.Live)
		respond(conn, wire.Marshal(live), err)
	case request.Logs != nil:
		d.sendLog(ctx, conn, request.By.UID, request.Logs)
	default:
		respond(conn, nil, api.Errorf(api.Invalid, "%s does not know this request; upgrade skerry on it", d.Name))
	}
}

// dialPeer sends a request to another node. The stream closes with ctx.
func (d *daemon) dialPeer(ctx context.Context, node string, request peerRequest) (net.Conn, error) {
	peer, found := d.member.Lookup(node)
	if !found {
		return nil, api.Errorf(api.Unreachable, "no node called %.63q has been heard of here", node)
	}
	dialing, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	conn, err := d.member.Bus().DialPooled(dialing, peer, peerProtocol)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		err = wire.Write(conn, request)
	}
	if err != nil {
		return nil, api.Errorf(api.Unreachable, "%s does not answer: %v", node, err)
	}
	return conn, nil
}

// relay lets a node answer the caller directly, response and all.
func (d *daemon) relay(ctx context.Context, c *localCall, node string, request peerRequest) {
	c.rest()
	request.By = d.caller(c)
	if node == d.Name {
		d.answerPeer(ctx, c.conn, request)
		return
	}
	if conn, err := d.dialPeer(ctx, node, request); err == nil {
		splice(c.conn, conn)
	} else if ctx.Err() == nil {
		respond(c.conn, nil, err)
	}
}

func (d *daemon) attach(ctx context.Context, c *localCall) {
	var to api.Attachment
	switch err := wire.Unmarshal(c.Body, &to); {
	case err != nil:
		respond(c.conn, nil, err)
	case c.Op == string(api.Attach):
		d.relay(ctx, c, to.Node, peerRequest{Attach: &to.StepOf})
	case to.Node == d.Name:
		respond(c.conn, nil, errors.New("within one node, no way is shorter"))
	default:
		d.relay(ctx, c, to.Node, peerRequest{Shortcut: &to.StepOf})
	}
}
