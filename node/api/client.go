// Package api is how commands talk to the daemon on their own machine: the wire types and the client.
//
// A call is one [Request] frame and one [Response] frame on the daemon's unix
// socket. The daemon takes the caller's identity from the socket, so no request
// carries one. Every call is safe to repeat: it keeps its id, and the cluster
// remembers the ids of those that changed something.
package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
)

// Format is the version of everything that this release sends and stores.
const Format = 2

// DefaultSocket is where the daemon listens unless $SKERRY_SOCKET says otherwise.
const DefaultSocket = "/run/skerry/skerry.sock"

// MaxRequest bounds a request: a script and an environment at their limits, and room to spare.
const MaxRequest = 7 << 20

const (
	maxResponse = 1 << 30
	// restartTimeout is how long a call waits for a daemon that is restarting.
	restartTimeout = 10 * time.Second
)

// Request is the first frame of a call.
type Request struct {
	// Format is the oldest that holds the request, so that a newer command works with an older daemon where it can.
	Format int      `json:"format"`
	Op     string   `json:"op"`
	ID     string   `json:"id"`
	Body   wire.Raw `json:"body"`
}

// Response answers a Request.
type Response struct {
	Error *Error   `json:"error,omitzero"`
	Body  wire.Raw `json:"body,omitzero"`
}

// Error is a refusal, worded for the user.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Code sorts errors for callers that branch on them.
type Code string

// The codes.
const (
	Invalid    Code = "invalid"
	UnknownJob Code = "unknown_job"
	Denied     Code = "denied"
	// Unreachable means no daemon, or no leader for some seconds. A change may or may not have been made.
	Unreachable Code = "unreachable"
)

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err is an Error with this code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// Client reaches one daemon.
type Client struct {
	Socket string
	// RetryForever makes calls outlast a stopped daemon and a cluster with no leader, until
	// their context ends. It is for srun and salloc, whose work must not fail for either.
	RetryForever bool
	// Waiting, if set, is told why a patient call has been held up for some seconds. Calls may do so at the same time.
	Waiting func(why string)
}

// Local is the client of this machine's daemon.
func Local() Client { return Client{Socket: cmp.Or(os.Getenv("SKERRY_SOCKET"), DefaultSocket)} }

// Call is one operation, with the types of its request and reply.
type Call[Q, R any] string

// Do makes the call.
func (c Call[Q, R]) Do(ctx context.Context, client Client, request Q) (reply R, err error) {
	conn, body, err := client.open(ctx, string(c), request)
	if err != nil {
		return reply, err
	}
	_ = conn.Close() // The answer is already here.
	return c.Decode(body)
}

// Decode reads the body of the call's response.
func (Call[Q, R]) Decode(body wire.Raw) (reply R, err error) {
	err = wire.Unmarshal(body, &reply)
	if list, folded := any(&reply).(*JobList); folded {
		list.unfold()
	}
	return reply, err
}

// Stream is an operation after whose response the connection carries plain bytes.
type Stream[Q any] string

// Open makes the call and hands over its connection.
func (s Stream[Q]) Open(ctx context.Context, client Client, request Q) (*net.UnixConn, error) {
	conn, _, err := client.open(ctx, string(s), request)
	return conn, err
}

func (c Client) open(ctx context.Context, op string, body any) (*net.UnixConn, wire.Raw, error) {
	request := Request{Format: wire.FormatOf(body), Op: op, ID: rand.Text(), Body: wire.Marshal(body)}
	if len(request.Body) > MaxRequest-1024 {
		return nil, nil, Errorf(Invalid, "the request takes %d bytes, over the limit of %d; shorten the script, the arguments or the environment", len(request.Body), MaxRequest)
	}
	var firstFailure time.Time
	sent := false
	told := false
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		var response Response
		conn, err := c.dial()
		if err == nil {
			sent = true
			response, err = c.exchange(ctx, conn, request)
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		missing := !sent && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EACCES))
		overdue := time.Since(firstFailure) > restartTimeout
		var outage *Error
		switch {
		case err == nil && response.Error == nil:
			return conn, response.Body, nil
		case err == nil && (response.Error.Code != Unreachable || !c.RetryForever):
			return nil, nil, response.Error
		case ctx.Err() != nil:
			return nil, nil, context.Cause(ctx)
		case err == nil:
			outage = response.Error
		case errors.Is(err, errFrozen):
			outage = c.frozenError()
		case overdue || missing && !c.RetryForever:
			outage = Errorf(Unreachable, "no skerry daemon answers at %s (%v); "+
				"start one with `skerry serve`, or set SKERRY_SOCKET", c.Socket, cmp.Or(errors.Unwrap(err), err))
		}
		if outage != nil && !c.RetryForever {
			if sent && op == string(Submit) {
				outage.Message += ". " + MaybeAccepted
			}
			return nil, nil, outage
		}
		if outage != nil && !told {
			told = true
			c.sayWaiting(outage)
		}
		wake.After(ctx, pause)
	}
}

// MaybeAccepted ends the error of a submission that was sent and not answered.
const MaybeAccepted = "The job may have been accepted all the same, so look for it in sacct before you submit it again"

func (c Client) dial() (*net.UnixConn, error) {
	return net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: c.Socket})
}

// exchange leaves the connection open only with a response that is no refusal.
func (c Client) exchange(ctx context.Context, conn *net.UnixConn, request Request) (response Response, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	watch := time.AfterFunc(probeEvery, func() { c.watchDaemon(ctx, cancel) }) // It ends with ctx.
	defer watch.Stop()
	// A daemon may refuse before it has read the request, so the answer counts even if the write fails.
	errWrite := wire.Write(conn, request)
	err = wire.Read(conn, maxResponse, &response)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), errWrite, err)
	}
	if err != nil || response.Error != nil {
		_ = conn.Close()
	}
	return response, err
}
