package attend

import (
	"context"
	"errors"
	"net"
	"time"

	"skerry/bus/tunnel"
	"skerry/node/api"
)

func (f *follower) partOn(node string) api.Attachment {
	return api.Attachment{StepOf: api.StepOf{Run: f.job.Run(), Step: f.step.ID}, Node: node}
}

// silentClient is for calls that the tasks do not wait for, so that an outage leaves no mark in their output.
func (f *follower) silentClient() api.Client {
	client := f.client
	client.Waiting = nil
	return client
}

func (f *follower) dial(ctx context.Context, node string) (net.Conn, error) {
	return api.Attach.Open(ctx, f.silentClient(), f.partOn(node))
}

// dialShortcut makes the connection as the user, so that no socket of root's is ever theirs.
func (f *follower) dialShortcut(ctx context.Context, node string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	offer, err := api.Shortcut.Do(ctx, f.silentClient(), f.partOn(node))
	if err != nil {
		return nil, err
	}
	key, err := tunnel.NewKey(offer.Secret)
	if err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", offer.Address)
	if err != nil {
		return nil, err
	}
	conn := key.Client(socket)
	_, err = socket.Write(offer.Ticket)
	if err == nil {
		err = conn.HandshakeContext(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
