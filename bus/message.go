package bus

// This file has what the Hub and the Client share: the limits on messages, and how they are received.

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

const (
	// MaxPayload is the size of the largest message.
	MaxPayload = 8 << 20

	// maxBacklog is how many bytes may wait for one slow reader. Past it, messages are dropped.
	maxBacklog = 256 << 20

	// tooLargeHeader marks an empty reply that stands for one over MaxPayload.
	tooLargeHeader = "Too-Large"
)

var (
	// ErrDisconnected means that there is no hub, or that it went away before it replied.
	// A request may or may not have been acted on.
	ErrDisconnected = errors.New("not connected to a leader")

	// ErrTooLarge means that a message or its reply is over MaxPayload, and was not sent.
	ErrTooLarge = fmt.Errorf("the message is over the limit of %d MiB", MaxPayload>>20)
)

// Handler receives the messages of one subject, one at a time and in the order in which each sender sent them.
// It must not block. It may keep data, and may call reply later from any goroutine. If the sender asked for no reply,
// that does nothing.
type Handler = func(data []byte, reply func([]byte))

func subscribe(conn *nats.Conn, subject string, handler Handler) error {
	subscription, err := conn.Subscribe(subject, func(message *nats.Msg) {
		handler(message.Data, func(data []byte) { respond(message, data) })
	})
	if err != nil {
		return fmt.Errorf("subscribing to %q: %w", subject, err)
	}
	const anyNumberOfMessages = -1
	return subscription.SetPendingLimits(anyNumberOfMessages, maxBacklog)
}

// respond sends a reply. If that is lost the sender asks again, which would never end for a reply that is too large.
// So in that case the sender is told.
func respond(request *nats.Msg, data []byte) {
	err := request.Respond(data)
	if errors.Is(err, nats.ErrMaxPayload) {
		_ = request.RespondMsg(&nats.Msg{Header: nats.Header{tooLargeHeader: {"true"}}})
	}
}

// sendError turns NATS's error from a send into one of this package's.
func sendError(err error) error {
	switch {
	case err == nil, errors.Is(err, nats.ErrBadSubject):
		return err
	case errors.Is(err, nats.ErrMaxPayload):
		return ErrTooLarge
	default:
		return ErrDisconnected
	}
}
