package socket

import (
	"errors"
	"net"
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
)

// responseTimeout is how long a caller may take to read a response, which may list a whole queue.
const responseTimeout = time.Minute

// Respond sends an api.Response with the failure or, if that is nil, with the body. The connection is a command's,
// or that of a daemon which relays the response to one. Respond reports whether the caller was told of a success.
func Respond(conn net.Conn, body wire.Raw, failure error) bool {
	response := api.Response{Body: body}
	if failure != nil {
		response = api.Response{Error: asRefusal(failure)}
	}
	if err := conn.SetWriteDeadline(time.Now().Add(responseTimeout)); err != nil {
		return false
	}
	writeErr := wire.Write(conn, response)
	deadlineErr := conn.SetWriteDeadline(time.Time{}) // A stream may follow, and has no deadline.
	return failure == nil && writeErr == nil && deadlineErr == nil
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
