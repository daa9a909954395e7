package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"skerry/internal/wake"

	"github.com/nats-io/nats.go"
)

const redialPause = 50 * time.Millisecond

var (
	// ErrDisconnected means that there is no hub, or that it went away before
	// it replied. A request may or may not have been acted on.
	ErrDisconnected = errors.New("not connected to a leader")

	// ErrTooLarge means that a message or its reply is over MaxPayload, and was not sent.
	ErrTooLarge = fmt.Errorf("the message is over the limit of %d MiB", MaxPayload>>20)
)

// Client is a node's connection to the hub of whichever node leads. It redials
// until it is closed, and never sends to one hub what was meant for the last.
type Client struct {
	dial func(context.Context) (net.Conn, error)
	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}

	mu            sync.Mutex
	link          *link         // Nil between connections.
	linked        chan struct{} // Closed when link is next set.
	hangUp        context.CancelFunc
	subscriptions []subscription
	listeners     []chan struct{}
}

// link is one connection. Its context ends with it.
type link struct {
	*nats.Conn
	ctx context.Context
}

type subscription struct {
	subject string
	handler Handler
}

// NewClient starts connecting. The dial function returns a stream whose other
// end is given to [Hub.Attach], and may block until its context ends.
func NewClient(dial func(context.Context) (net.Conn, error)) *Client {
	c := &Client{dial: dial, done: make(chan struct{}), linked: make(chan struct{}), hangUp: func() {}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	go func() {
		defer close(c.done)
		for c.ctx.Err() == nil {
			if err := c.stayConnected(); err != nil {
				wake.After(c.ctx, redialPause)
			}
		}
	}()
	return c
}

// dialed gives the NATS library a stream that is already open.
type dialed struct{ conn net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.conn, nil }

// stayConnected makes one connection and returns when it has ended.
func (c *Client) stayConnected() error {
	ctx, hangUp := context.WithCancel(c.ctx)
	defer hangUp()
	c.mu.Lock()
	c.hangUp = hangUp
	c.mu.Unlock()

	stream, err := c.dial(ctx)
	if err != nil {
		return err
	}
	// Closing the stream first frees any write that a frozen hub has blocked.
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	conn, err := nats.Connect("nats://hub", nats.SetCustomDialer(dialed{stream}), nats.SkipHostLookup(),
		nats.NoReconnect(), nats.Timeout(handshakeTimeout), nats.PingInterval(PingInterval),
		nats.MaxPingsOutstanding(2), nats.ClosedHandler(func(*nats.Conn) { hangUp() }), ignoreDrops())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := c.install(&link{conn, ctx}); err != nil {
		return err
	}
	<-ctx.Done()
	c.mu.Lock()
	c.link = nil
	c.mu.Unlock()
	return nil
}

func (c *Client) install(l *link) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The hub reads in order, so these are in place before anything sent later.
	for _, s := range c.subscriptions {
		if err := subscribe(l.Conn, s.subject, s.handler); err != nil {
			return err
		}
	}
	c.link = l
	close(c.linked)
	c.linked = make(chan struct{})
	for _, listener := range c.listeners {
		wake.Nudge(listener)
	}
	return nil
}

// current is the live connection, or else nil and a channel that closes at the next.
func (c *Client) current() (*link, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil || c.link.ctx.Err() != nil {
		return nil, c.linked
	}
	return c.link, nil
}

// Connected reports whether there is a hub now.
func (c *Client) Connected() bool {
	l, _ := c.current()
	return l != nil
}

// Wait returns once there is a hub. It returns net.ErrClosed if the client is closed first.
func (c *Client) Wait(ctx context.Context) error {
	for {
		l, linked := c.current()
		if l != nil {
			return nil
		}
		select {
		case <-linked:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.ctx.Done():
			return net.ErrClosed
		}
	}
}

// Connects returns a new channel that receives after every connect, and at once
// if there is a hub now. Connects that the reader misses merge into one.
func (c *Client) Connects() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	listener := make(chan struct{}, 1)
	if c.link != nil {
		listener <- struct{}{}
	}
	c.listeners = append(c.listeners, listener)
	return listener
}

// Request sends data and waits for the reply. It fails with [ErrDisconnected]
// at once if there is no hub or the connection ends; call [Client.Wait] and try
// again. While a new leader does not serve the subject yet, it waits.
func (c *Client) Request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	l, _ := c.current()
	if l == nil {
		return nil, ErrDisconnected
	}
	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	for pause := time.Millisecond; ; pause = min(2*pause, redialPause) {
		reply, err := l.RequestWithContext(attempt, subject, data)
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
		wake.After(attempt, pause)
	}
}

// Publish sends data with no reply, and no promise that it arrives.
func (c *Client) Publish(subject string, data []byte) error {
	l, _ := c.current()
	if l == nil {
		return ErrDisconnected
	}
	return sendError(l.Publish(subject, data))
}

func sendError(err error) error {
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return ErrTooLarge
	case err == nil, errors.Is(err, nats.ErrBadSubject):
		return err
	}
	return ErrDisconnected
}

// Subscribe hands the subject's messages to handler, from this hub and every later one.
func (c *Client) Subscribe(subject string, handler Handler) error {
	if subject == "" || slices.ContainsFunc([]byte(subject), func(b byte) bool { return b <= ' ' }) {
		return fmt.Errorf("subscribing to %q: %w", subject, nats.ErrBadSubject)
	}
	c.mu.Lock()
	c.subscriptions = append(c.subscriptions, subscription{subject, handler})
	l := c.link
	hangUp := c.hangUp
	c.mu.Unlock()
	if l != nil && subscribe(l.Conn, subject, handler) != nil {
		hangUp() // The next connection subscribes.
	}
	return nil
}

// Close disconnects for good.
func (c *Client) Close() {
	c.stop()
	<-c.done
}
