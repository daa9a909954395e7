package bus

// A Client does its own reconnecting. NATS's would keep what was sent meanwhile, and deliver it to the next leader.

import (
	"context"
	"math"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"skerry/internal/wake"
)

const (
	// PingInterval is the longest that a live client stays silent.
	PingInterval = 1500 * time.Millisecond
	// redialPause follows a failure to connect.
	redialPause = 50 * time.Millisecond
)

// keepConnected makes one connection after another until the client is closed.
func (c *Client) keepConnected() {
	for c.ctx.Err() == nil {
		if err := c.runConnection(); err != nil {
			wake.After(c.ctx, redialPause)
		}
	}
}

// runConnection makes one connection, and returns when it has ended. An error means that none was made.
func (c *Client) runConnection() error {
	ctx, disconnect := context.WithCancel(c.ctx)
	defer disconnect()
	c.mu.Lock()
	c.disconnect = disconnect
	c.mu.Unlock()

	stream, err := c.dial(ctx)
	if err != nil {
		return err
	}
	// Closing the stream first frees any write that a frozen hub has blocked.
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	watched := &watchedStream{Conn: stream}
	conn, err := nats.Connect("nats://hub",
		nats.SetCustomDialer(fixedDialer{watched}),
		nats.SkipHostLookup(),
		nats.NoReconnect(),
		nats.Timeout(handshakeTimeout),
		nats.PingInterval(PingInterval),
		nats.MaxPingsOutstanding(math.MaxInt), // See watchedStream.
		nats.ClosedHandler(func(*nats.Conn) { disconnect() }),
		c.log.attach,
	)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := c.useConn(&hubConn{Conn: conn, ctx: ctx}); err != nil {
		return err
	}

	watched.awaitSilence(ctx, PingInterval)
	disconnect()
	c.mu.Lock()
	c.conn = nil
	c.mu.Unlock()
	return nil
}

// useConn subscribes on a new connection, and then gives it to the client's callers.
func (c *Client) useConn(conn *hubConn) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The hub reads in order, so the subscriptions are in place before anything that is sent later.
	for _, s := range c.subscriptions {
		if err := subscribe(conn.Conn, s.subject, s.handler); err != nil {
			return err
		}
	}
	c.conn = conn
	c.connected.Notify()
	for _, listener := range c.listeners {
		wake.Nudge(listener)
	}
	return nil
}

// fixedDialer gives the NATS library a stream that is already open.
type fixedDialer struct{ conn net.Conn }

func (d fixedDialer) Dial(string, string) (net.Conn, error) { return d.conn, nil }
