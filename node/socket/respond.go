package socket

import (
	"errors"
	"net"
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/protocol"
)

// responseTimeout is how long a caller may leave a response unread.
const responseTimeout = time.Minute

// Respond sends an api.Response with the failure or, if that is nil, with the body. The connection is a command's,
// or that of a daemon which relays the response to one. Respond reports whether the caller was told of a success.
func Respond(conn net.Conn, body wire.Raw, failure error) bool {
	return write(conn, newResponse(body, failure), responseTimeout) && failure == nil
}

func newResponse(body wire.Raw, failure error) api.Response {
	if failure != nil {
		return api.Response{Error: asRefusal(failure)}
	}
	return api.Response{Body: body}
}

// write reports whether the caller has taken the whole response, without a pause longer than the timeout.
func write(conn net.Conn, response api.Response, timeout time.Duration) bool {
	writeErr := wire.Write(protocol.Paced{Conn: conn, Timeout: timeout}, response)
	deadlineErr := conn.SetWriteDeadline(time.Time{}) // A stream may follow, and has no deadline.
	return writeErr == nil && deadlineErr == nil
}

// Refuse responds with an error.
func Refuse(conn net.Conn, failure error) { Respond(conn, nil, failure) }

// asRefusal gives a plain error the code api.Invalid.
func asRefusal(failure error) *api.Error {
	if refusal, hasCode := errors.AsType[*api.Error](failure); hasCode {
		return refusal
	}
	return api.Errorf(api.Invalid, "%v", failure)
}
