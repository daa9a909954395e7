package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"skerry/internal/wake"
)

// maxRequestPause bounds the wait between two tries of a request whose subject nobody serves yet.
const maxRequestPause = 50 * time.Millisecond

// DialFunc returns a stream whose other end is given to [Hub.Attach]. It may block until ctx ends.
type DialFunc = func(ctx context.Context) (net.Conn, error)

// Client is a node's connection to the hub of whichever node leads. It redials until it is closed (reconnect.go),
// and never sends to one hub what was meant for the last. It is safe for concurrent use.
type Client struct {
	dial DialFunc
	log  clientLog

	ctx    context.Context // Close ends it.
	cancel context.CancelFunc
	loop   sync.WaitGroup // It waits for keepConnected.

	connected wake.Broadcast // It is notified after conn is set.

	mu            sync.Mutex         // It guards the fields below.
	conn          *hubConn           // It is nil between connections.
	disconnect    context.CancelFunc // It ends the current connection, or the attempt to make one.
	subscriptions []subscription
	listeners     []chan struct{} // These are the channels that Connects has returned.
}

// hubConn is one connection to one hub.
type hubConn struct {
	*nats.Conn
	ctx context.Context // It ends with the connection.
}

// subscription is what the client subscribes to on each new connection.
type subscription struct {
	subject string
	handler Handler
}

// NewClient is NewClientWithLogger for a caller that wants no log.
func NewClient(dial DialFunc) *Client {
	return NewClientWithLogger(dial, slog.New(slog.DiscardHandler))
}

// NewClientWithLogger returns a client that has begun to connect.
func NewClientWithLogger(dial DialFunc, log *slog.Logger) *Client {
	c := &Client{
		dial:       dial,
		log:        newClientLog(log),
		disconnect: func() {},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.loop.Go(c.keepConnected)
	return c
}

// liveConn returns the connection, or nil if there is none or it has just ended.
func (c *Client) liveConn() *hubConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil || c.conn.ctx.Err() != nil {
		return nil
	}
	return c.conn
}

// Connected reports whether there is a hub now.
func (c *Client) Connected() bool { return c.liveConn() != nil }

// Wait returns once there is a hub. It returns net.ErrClosed if the client is closed first.
func (c *Client) Wait(ctx context.Context) error {
	for {
		connected := c.connected.Next()
		if c.Connected() {
			return nil
		}
		select {
		case <-connected:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.ctx.Done():
			return net.ErrClosed
		}
	}
}

// Connects returns a new channel that receives after every connect, and at once if there is a hub now.
// Connects that the reader misses merge into one.
func (c *Client) Connects() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	listener := make(chan struct{}, 1)
	if c.conn != nil {
		wake.Nudge(listener)
	}
	c.listeners = append(c.listeners, listener)
	return listener
}

// Request sends data and waits for the reply. It fails with [ErrDisconnected] at once if there is no hub or the
// connection ends; call [Client.Wait] and try again. While a new leader does not serve the subject yet, it waits.
func (c *Client) Request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	conn := c.liveConn()
	if conn == nil {
		return nil, ErrDisconnected
	}
	// The request ends with the caller's context or with the connection, whichever comes first.
	requestCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopWatching := context.AfterFunc(conn.ctx, cancel)
	defer stopWatching()

	pause := time.Millisecond
	for {
		reply, err := conn.RequestWithContext(requestCtx, subject, data)
		switch {
		case err == nil && reply.Header.Get(tooLargeHeader) != "":
			return nil, ErrTooLarge
		case err == nil:
			return reply.Data, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !errors.Is(err, nats.ErrNoResponders):
			return nil, sendError(err)
		}
		wake.After(requestCtx, pause)
		pause = min(2*pause, maxRequestPause)
	}
}

// Publish sends data with no reply, and no promise that it arrives.
func (c *Client) Publish(subject string, data []byte) error {
	conn := c.liveConn()
	if conn == nil {
		return ErrDisconnected
	}
	return sendError(conn.Publish(subject, data))
}

// Subscribe hands the subject's messages to handler, from this hub and every later one.
func (c *Client) Subscribe(subject string, handler Handler) error {
	// A bad subject is refused here, since it would otherwise fail every later connection.
	isSpaceOrControl := func(r rune) bool { return r <= ' ' }
	if subject == "" || strings.ContainsFunc(subject, isSpaceOrControl) {
		return fmt.Errorf("subscribing to %q: %w", subject, nats.ErrBadSubject)
	}
	c.mu.Lock()
	c.subscriptions = append(c.subscriptions, subscription{subject: subject, handler: handler})
	conn := c.conn
	disconnect := c.disconnect
	c.mu.Unlock()
	if conn == nil {
		return nil
	}
	if err := subscribe(conn.Conn, subject, handler); err != nil {
		disconnect() // The next connection subscribes.
	}
	return nil
}

// Close disconnects for good.
func (c *Client) Close() {
	c.cancel()
	c.loop.Wait()
}
