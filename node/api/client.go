package api

// This file sends a request to the daemon, and repeats it while the daemon restarts or the cluster has no leader.

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
)

// DefaultSocket is where the daemon listens unless $SKERRY_SOCKET says otherwise.
const DefaultSocket = "/run/skerry/skerry.sock"

// MaybeAccepted ends the error of a submission that was sent and not answered.
const MaybeAccepted = "The job may have been accepted all the same, so look for it in sacct before you submit it again"

const (
	// maxRequestBody leaves room in the frame for the other fields of a Request.
	maxRequestBody = MaxRequest - 1024
	// maxResponse is far above any real reply. It only keeps a broken daemon from filling the command's memory.
	maxResponse = 1 << 30
	// maxSocketPath is what fits in a socket's address.
	maxSocketPath = 107

	// restartTimeout is how long a call waits for a daemon that is restarting.
	restartTimeout = 10 * time.Second
	// The pause between two attempts at a call doubles from firstRetryPause to maxRetryPause.
	firstRetryPause = 5 * time.Millisecond
	maxRetryPause   = 250 * time.Millisecond
)

// Client says which daemon to call, and how long to keep trying. It holds no connection, and may be used by many
// goroutines at once.
type Client struct {
	Socket string
	// Token is for calls from the daemon's own process, which are otherwise a visitor's. They then act as its user.
	Token string
	// RetryForever makes calls outlast a stopped daemon and a cluster with no leader, until their context ends.
	// It is for srun and salloc, whose work must not fail for either.
	RetryForever bool
	// Waiting, if set, is told why a call with RetryForever has been delayed for some seconds. It may be called from
	// several goroutines at once.
	Waiting func(why string)
}

// Local returns the client of this machine's daemon.
func Local() Client {
	return Client{Socket: cmp.Or(os.Getenv("SKERRY_SOCKET"), DefaultSocket)}
}

// These say how a caller can read a reply.
const (
	inOnePiece = false
	inPages    = true
)

// call sends a request until it is answered or the client gives up. On success it returns the connection, still open,
// and the first response.
func (c Client) call(ctx context.Context, op string, body any, paged bool) (*net.UnixConn, Response, error) {
	request, err := newRequest(op, body)
	if err != nil {
		return nil, Response{}, err
	}
	request.Paged = paged
	request.Token = c.Token
	retry := retryPolicy{client: c, op: op}
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		var response Response
		conn, err := c.dial()
		if err == nil {
			retry.sent = true
			response, err = c.exchange(ctx, conn, &request)
		}
		if err == nil && response.Error == nil {
			return conn, response, nil
		}
		if final := retry.afterFailure(ctx, err, response.Error); final != nil {
			return nil, Response{}, final
		}
		wake.After(ctx, pause)
	}
}

func newRequest(op string, body any) (Request, error) {
	request := Request{Format: formatOf(body), Op: op, ID: rand.Text(), Body: wire.Marshal(body)}
	if len(request.Body) > maxRequestBody {
		return Request{}, Errorf(Invalid, "the request takes %d bytes, over the limit of %d; "+
			"shorten the script, the arguments or the environment", len(request.Body), MaxRequest)
	}
	return request, nil
}

// formatOf returns the oldest format that can honour a request.
func formatOf(body any) int {
	const formatOfWebhooks = 2 // An older leader would take the URL for a bad address, and show it to every user.
	if submission, ok := body.(Submission); ok && job.IsWebhook(submission.Request.MailUser) {
		return max(formatOfWebhooks, wire.FormatOf(body))
	}
	return wire.FormatOf(body)
}

func (c Client) dial() (*net.UnixConn, error) {
	path := c.Socket
	if len(path) > maxSocketPath { // It is reached through its open directory, whose path is short.
		dir, err := os.OpenFile(filepath.Dir(path), unix.O_PATH, 0)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	return net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: path})
}

// exchange writes the request, unless it is nil, and reads the next response. It closes the connection unless the
// response is a success.
func (c Client) exchange(ctx context.Context, conn *net.UnixConn, request *Request) (Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer keepOpen()
	// Only a slow call starts this goroutine, and it ends with ctx.
	watch := time.AfterFunc(probeInterval, func() { c.watchDaemon(ctx, cancel) })
	defer watch.Stop()

	// A daemon may refuse before it has read the request, so its response counts even if the write fails.
	var errWrite error
	if request != nil {
		errWrite = wire.Write(conn, request)
	}
	var response Response
	err := wire.Read(conn, maxResponse, &response)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), errWrite, err) // The earliest failure explains the later ones.
	}
	if err != nil || response.Error != nil {
		_ = conn.Close()
	}
	return response, err
}

// retryPolicy decides, for one call, whether to try again after a failed attempt.
type retryPolicy struct {
	client Client
	op     string

	firstFailure time.Time
	sent         bool // Some attempt has connected, so the daemon may have acted on the request.
	toldUser     bool // The client's Waiting has been called, which this policy does only once.
}

// afterFailure returns the error that ends the call, or nil to try again. The attempt either got no response, for the
// reason err, or got the refusal.
func (p *retryPolicy) afterFailure(ctx context.Context, err error, refusal *Error) error {
	if p.firstFailure.IsZero() {
		p.firstFailure = time.Now()
	}
	answered := err == nil
	if answered && (refusal.Code != Unreachable || !p.client.RetryForever) {
		return refusal
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	unreachable := refusal
	if !answered {
		unreachable = p.explainNoResponse(err)
	}
	if unreachable == nil {
		return nil
	}
	if !p.client.RetryForever {
		if p.sent && p.op == string(Submit) {
			unreachable.Message += ". " + MaybeAccepted
		}
		return unreachable
	}
	if !p.toldUser {
		p.toldUser = true
		p.client.sayWaiting(unreachable)
	}
	return nil
}

// explainNoResponse words a failure to reach the daemon. It returns nil while the daemon may only be restarting.
func (p *retryPolicy) explainNoResponse(err error) *Error {
	if errors.Is(err, errFrozen) {
		return p.client.frozenError()
	}
	noSocket := !p.sent && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.EACCES))
	failAtOnce := noSocket && !p.client.RetryForever
	if !failAtOnce && time.Since(p.firstFailure) <= restartTimeout {
		return nil
	}
	reason := cmp.Or(errors.Unwrap(err), err) // The outer error would only repeat the socket's path.
	return Errorf(Unreachable, "no skerry daemon answers at %s (%v); "+
		"start one with `skerry serve`, or set SKERRY_SOCKET", p.client.Socket, reason)
}

func (c Client) sayWaiting(why *Error) {
	if c.Waiting != nil {
		c.Waiting("waiting, because " + why.Message)
	}
}
