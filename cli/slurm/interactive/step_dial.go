package interactive

import (
	"context"
	"net"
	"time"

	"skerry/bus/tunnel"
	"skerry/node/api"
)

// The step's streams call the two dial methods from goroutines of their own. So those read only fields that never
// change while the step runs.

// directDialTimeout is short, since the streams can always go through the daemons instead.
const directDialTimeout = 5 * time.Second

func (s *stepClient) stepRef() api.StepOf { return api.StepOf{Run: s.job.Run(), Step: s.step.ID} }

func (s *stepClient) attachmentOn(node string) api.Attachment {
	return api.Attachment{StepOf: s.stepRef(), Node: node}
}

// quietDaemon is the client for calls that the tasks do not wait for. It does not say that it is waiting, so that an
// outage leaves no mark in their output.
func (c *jobClient) quietDaemon() api.Client {
	daemon := c.daemon
	daemon.Waiting = nil
	return daemon
}

// dialThroughDaemons connects to the step on a node, by way of this machine's daemon and that node's.
func (s *stepClient) dialThroughDaemons(ctx context.Context, node string) (net.Conn, error) {
	return api.Attach.Open(ctx, s.quietDaemon(), s.attachmentOn(node))
}

// dialDirect connects to the node's port with a ticket, which spares bulk output the copies in both daemons.
// srun makes the connection itself, so that no socket of root's is ever the user's.
func (s *stepClient) dialDirect(ctx context.Context, node string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, directDialTimeout)
	defer cancel()
	offer, err := api.Shortcut.Do(ctx, s.quietDaemon(), s.attachmentOn(node))
	if err != nil {
		return nil, err
	}
	key, err := tunnel.NewKey(offer.Secret)
	if err != nil {
		return nil, err
	}
	var dialer net.Dialer
	socket, err := dialer.DialContext(ctx, "tcp", offer.Address)
	if err != nil {
		return nil, err
	}
	conn := key.Client(socket)
	_, err = socket.Write(offer.Ticket) // The ticket goes before TLS, since it tells the node which key to use.
	if err == nil {
		err = conn.HandshakeContext(ctx)
	}
	if err != nil {
		_ = conn.Close() // The first error says more.
		return nil, err
	}
	return conn, nil
}
