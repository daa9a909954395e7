package api

// This file has the frames of a call, and the two kinds of call.

import (
	"context"
	"errors"
	"net"

	"skerry/internal/wire"
)

// MaxRequest bounds a request's frame. It holds a script and an environment at their limits, with room to spare.
const MaxRequest = 7 << 20

// Request is the first frame of a call.
type Request struct {
	// Format is the oldest one that can hold Body, so that a newer command works with an older daemon where it can.
	Format int `json:"format"`
	// Op is the name of the Call or Stream.
	Op string `json:"op"`
	// ID is random, and the same in every attempt at one call.
	ID   string   `json:"id"`
	Body wire.Raw `json:"body"`
	// Paged says that the caller can read a long reply as several responses.
	Paged bool `json:"paged,omitzero"`
	// Token is Client.Token. It goes no further than the local daemon.
	Token string `json:"token,omitzero"`
}

// Response answers a Request, with either an Error or the encoded reply.
type Response struct {
	Error *Error   `json:"error,omitzero"`
	Body  wire.Raw `json:"body,omitzero"`
	// More says that Body is one page of the reply, and that another Response follows.
	More bool `json:"more,omitzero"`
}

// None is the request or the reply of a call that has none.
type None struct{}

// Call is the name of an operation whose request has type Q and whose reply has type R.
type Call[Q, R any] string

// Do makes the call and waits for its whole reply. A refusal is an [*Error].
func (c Call[Q, R]) Do(ctx context.Context, client Client, request Q) (R, error) {
	if listIn(new(R)) != nil {
		return c.joinPages(ctx, client, request)
	}
	conn, response, err := client.call(ctx, string(c), request, inOnePiece)
	if err != nil {
		var none R
		return none, err
	}
	_ = conn.Close() // The reply is already here.
	return c.Decode(response.Body)
}

// Decode reads the body of the call's response.
func (Call[Q, R]) Decode(body wire.Raw) (R, error) {
	var reply R
	err := wire.Unmarshal(body, &reply)
	if list, isList := any(&reply).(*JobList); isList {
		list.unfold()
	}
	return reply, err
}

// Stream is the name of an operation whose request has type Q, and after whose response the connection carries plain
// bytes.
type Stream[Q any] string

// Open makes the call and returns its connection, which the caller must close.
func (s Stream[Q]) Open(ctx context.Context, client Client, request Q) (*net.UnixConn, error) {
	conn, _, err := client.call(ctx, string(s), request, inOnePiece)
	return conn, err
}

// Is reports whether err is an Error with this code.
func Is(err error, code Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}
