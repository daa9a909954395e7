package bus

import (
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// hubPingInterval can be long, since the hub only has to free the connections of nodes that are gone.
	hubPingInterval = 15 * time.Second
	// hubReconnectPause is for the leader's own connection, which the server drops if it reads too slowly.
	hubReconnectPause = 10 * time.Millisecond
)

// Hub is the NATS server that the leader runs, and the leader's own connection to it.
type Hub struct {
	server *server.Server
	conn   *nats.Conn
}

// StartHub starts a server that has no port. Nodes reach it through [Hub.Attach].
func StartHub(log *slog.Logger) (*Hub, error) {
	s, err := server.NewServer(&server.Options{
		DontListen:      true,
		NoSigs:          true,
		NoSystemAccount: true,
		MaxPayload:      MaxPayload,
		MaxPending:      maxBacklog,
		PingInterval:    hubPingInterval,
		// A node whose backlog takes long to send is dropped only if it takes none of it.
		WriteTimeout: server.WriteTimeoutPolicyRetry,
	})
	if err != nil {
		return nil, fmt.Errorf("starting the hub: %w", err)
	}
	attachServerLog(s, log)
	s.Start()
	conn, err := nats.Connect("",
		nats.InProcessServer(s),
		nats.Timeout(handshakeTimeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(hubReconnectPause),
		newClientLog(log).attach,
	)
	if err != nil {
		s.Shutdown()
		return nil, fmt.Errorf("connecting to the hub: %w", err)
	}
	return &Hub{server: s, conn: conn}, nil
}

// Attach serves a [Client] at the other end of conn until either side closes. It closes conn.
func (h *Hub) Attach(conn net.Conn) {
	pipe, err := h.server.InProcessConn()
	if err != nil {
		_ = conn.Close()
		return
	}
	conn, pipe = answerPings(conn, pipe)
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
