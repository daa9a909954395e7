package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"time"

	"skerry/internal/wake"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/protocol"
)

const (
	// leaderTimeout is how long a call waits for a leader: several elections.
	leaderTimeout = 12 * time.Second
	// replyTimeout is how long an answer may take before the call is taken for lost, and repeated.
	replyTimeout = 4 * time.Second
	maxReply     = 1 << 30
)

// forward has the leader answer a call, following elections. The leader may keep it for up to hold at a time.
func (d *daemon) forward(ctx context.Context, call protocol.Call, hold time.Duration) (wire.Raw, error) {
	client := d.member.Client()
	began := time.Now()
	for answered, sent := began, false; ; sent = true {
		connected, cancel := context.WithDeadline(ctx, answered.Add(leaderTimeout))
		err := connected.Err()
		if err == nil {
			err = client.Wait(connected)
		}
		cancel()
		if ctx.Err() != nil {
			call.Withdrawn = true
			call.Body = nil
			_ = client.Publish(protocol.CallSubject, wire.Marshal(call)) // If it is lost, the call only lapses later.
			return nil, ctx.Err()
		} else if err != nil {
			return nil, d.noLeader(sent && call.Op == string(api.Submit))
		}
		call.Waited = time.Since(began)
		reply, err := d.ask(ctx, call.ForLeader(), hold)
		switch {
		case errors.Is(err, bus.ErrTooLarge):
			return nil, err
		case err != nil:
			if hold > 0 && errors.Is(err, bus.ErrDisconnected) {
				answered = time.Now() // The leader was there until now.
			}
			wake.After(ctx, 20*time.Millisecond)
		case reply.Large:
			call.Stream = true
		case reply.Again && hold > 0:
			answered = time.Now()
			wake.After(ctx, time.Millisecond)
		case reply.Again:
			wake.After(ctx, 20*time.Millisecond)
		case reply.Error != nil:
			return nil, reply.Error
		default:
			return reply.Body, nil
		}
	}
}

func (d *daemon) noLeader(submitted bool) error {
	why := cmp.Or(d.member.Status().Waiting, "the leader does not answer; see `skerry status`")
	if submitted {
		why += ". " + api.MaybeAccepted
	}
	return api.Errorf(api.Unreachable, "%s", why)
}

func (d *daemon) ask(ctx context.Context, call protocol.Call, hold time.Duration) (reply protocol.Reply, err error) {
	if call.Stream {
		ctx, cancel := context.WithTimeout(ctx, replyTimeout)
		defer cancel()
		reply, _, err = d.askByStream(ctx, call)
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, hold+replyTimeout)
	defer cancel()
	data, err := d.member.Client().Request(ctx, protocol.CallSubject, wire.Marshal(call))
	if err != nil {
		return reply, err
	}
	err = wire.Unmarshal(data, &reply)
	return reply, err
}

// askByStream also returns the stream, which closes with ctx, or when another node takes the lead.
func (d *daemon) askByStream(ctx context.Context, call protocol.Call) (reply protocol.Reply, conn net.Conn, err error) {
	peer, connected := d.member.Leader()
	if !connected {
		return reply, nil, bus.ErrDisconnected
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() { // It ends with ctx. A frozen leader would otherwise keep the call until its timeout.
		for now := peer; now.ID == peer.ID && ctx.Err() == nil; now, _ = d.member.Leader() {
			wake.After(ctx, 200*time.Millisecond)
		}
		cancel()
	}()
	conn, err = d.member.Bus().Dial(ctx, peer, protocol.CallProtocol)
	if err != nil {
		return reply, nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = wire.Write(conn, call)
	if err == nil {
		err = wire.Read(conn, maxReply, &reply)
	}
	return reply, conn, err
}

// askLeader makes a call of the daemon's own, with the rights of the caller of another.
func askLeader[Q, R any](ctx context.Context, d *daemon, as protocol.Call, op api.Call[Q, R], request Q) (reply R, err error) {
	as.Request = api.Request{Format: wire.FormatOf(request), Op: string(op), ID: rand.Text(), Body: wire.Marshal(request)}
	body, err := d.forward(ctx, as, 0)
	if err != nil {
		return reply, err
	}
	return op.Decode(body)
}

func (d *daemon) backup(ctx context.Context, c *localCall) {
	c.rest()
	// Over the hub, the leader only says whether the caller may; that also waits out an election.
	if _, err := d.forward(ctx, c.Call, 0); err != nil {
		respond(c.conn, nil, err)
		return
	}
	c.Stream = true
	reply, conn, err := d.askByStream(ctx, c.Call)
	if err == nil && reply.Error != nil {
		err = reply.Error
	}
	if respond(c.conn, nil, err) {
		_, _ = io.Copy(c.conn, conn) // The file's own checksum tells the caller if it was cut short.
	}
}
