package bus

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// MaxPayload is the size of the largest message.
	MaxPayload = 8 << 20

	// PingInterval is the longest that a live client stays silent.
	PingInterval = 1500 * time.Millisecond

	// tooLargeHeader marks an empty reply that stands for one over MaxPayload.
	tooLargeHeader = "Too-Large"

	// maxBacklog is how many bytes may wait for one slow reader before they are dropped.
	maxBacklog = 256 << 20
)

// Handler receives the messages of one subject, one at a time and in the order
// in which each sender sent them. It must not block. It may keep data, and may
// call reply later from any goroutine; if nobody asked for one, reply does nothing.
type Handler = func(data []byte, reply func([]byte))

// Hub is the NATS server that the leader runs, and the leader's own connection to it.
type Hub struct {
	server *server.Server
	conn   *nats.Conn
}

// StartHub starts a server that has no port. Nodes reach it through [Hub.Attach].
func StartHub() (*Hub, error) {
	s, err := server.NewServer(&server.Options{
		DontListen:      true,
		NoSigs:          true,
		NoLog:           true,
		NoSystemAccount: true,
		MaxPayload:      MaxPayload,
		MaxPending:      maxBacklog,
		PingInterval:    15 * time.Second,
	})
	if err != nil {
		return nil, fmt.Errorf("starting the hub: %w", err)
	}
	s.Start()
	conn, err := nats.Connect("", nats.InProcessServer(s), nats.Timeout(handshakeTimeout),
		nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), ignoreDrops())
	if err != nil {
		s.Shutdown()
		return nil, fmt.Errorf("connecting to the hub: %w", err)
	}
	return &Hub{server: s, conn: conn}, nil
}

// ignoreDrops keeps the library from writing to standard error. Senders resend what was dropped.
func ignoreDrops() nats.Option {
	return nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
}

// Attach serves a [Client] at the other end of conn until either side closes, and closes conn.
func (h *Hub) Attach(conn net.Conn) {
	pipe, err := h.server.InProcessConn()
	if err != nil {
		_ = conn.Close()
		return
	}
	relay := func(to, from net.Conn) {
		// Each node has two of these buffers. However the copy ends, the client reconnects.
		_, _ = io.CopyBuffer(to, from, make([]byte, 8<<10))
		_, _ = to.Close(), from.Close()
	}
	go relay(pipe, conn)
	relay(conn, pipe)
}

// Serve hands the subject's messages to handler, from when it returns until the hub closes.
func (h *Hub) Serve(subject string, handler Handler) error {
	if err := subscribe(h.conn, subject, handler); err != nil {
		return err
	}
	return h.conn.Flush()
}

// Publish sends data to the clients that are subscribed to the subject now.
// It fails with [ErrTooLarge] or [ErrDisconnected].
func (h *Hub) Publish(subject string, data []byte) error {
	return sendError(h.conn.Publish(subject, data))
}

// Close disconnects every client.
func (h *Hub) Close() {
	h.conn.Close()
	h.server.Shutdown()
	h.server.WaitForShutdown()
}

func subscribe(conn *nats.Conn, subject string, handler Handler) error {
	subscription, err := conn.Subscribe(subject, func(message *nats.Msg) {
		handler(message.Data, func(data []byte) {
			// A lost reply is like any lost message, but asking again for one that is too large would never end.
			if errors.Is(message.Respond(data), nats.ErrMaxPayload) {
				_ = message.RespondMsg(&nats.Msg{Header: nats.Header{tooLargeHeader: {"true"}}})
			}
		})
	})
	if err != nil {
		return fmt.Errorf("subscribing to %q: %w", subject, err)
	}
	return subscription.SetPendingLimits(-1, maxBacklog)
}
