package api

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"skerry/internal/wake"
)

// A call may rightly take long, so its length says nothing about the daemon. While it waits, the client probes
// the daemon on a second connection, on which it sends nothing. A daemon of any release answers that.
const (
	probeEvery = time.Second
	// maxProbePause keeps thousands of waiting sruns from loading the daemon.
	maxProbePause = 30 * time.Second
	// frozenSeconds is how long a probe may go unanswered. The seconds are counted one by one, so that a command
	// that was itself stopped does not blame the daemon.
	frozenSeconds = 6
)

var errFrozen = errors.New("the daemon does not answer")

// watchDaemon probes until ctx ends. If the daemon is frozen, it calls giveUp unless the client is patient.
func (c Client) watchDaemon(ctx context.Context, giveUp context.CancelCauseFunc) {
	pause := probeEvery
	for !c.isFrozen(ctx) {
		if c.RetryForever {
			pause = min(2*pause, maxProbePause)
		}
		if !wake.After(ctx, pause) {
			return
		}
	}
	if c.RetryForever {
		c.sayWaiting(c.frozenError())
		return
	}
	giveUp(errFrozen)
}

func (c Client) isFrozen(ctx context.Context) bool {
	conn, err := c.dial()
	if err != nil {
		// A full backlog is the only failure that says so. A daemon that has died also ends the call itself.
		failure, ok := errors.AsType[*net.OpError](err)
		return ok && failure.Timeout() && c.staysFull(ctx)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if conn.CloseWrite() != nil {
		return false
	}
	for range frozenSeconds {
		if conn.SetReadDeadline(time.Now().Add(time.Second)) != nil {
			return false
		}
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
	}
	return true
}

// staysFull reports whether the daemon goes on accepting no connection.
func (c Client) staysFull(ctx context.Context) bool {
	for range frozenSeconds {
		if !wake.After(ctx, time.Second) {
			return false
		}
		if conn, err := c.dial(); err == nil {
			_ = conn.Close()
			return false
		}
	}
	return true
}

func (c Client) frozenError() *Error {
	return Errorf(Unreachable, "the skerry daemon at %s has not answered for %d s; it is stopped or hung, "+
		"so have an admin continue or restart it", c.Socket, frozenSeconds)
}

func (c Client) sayWaiting(why *Error) {
	if c.Waiting != nil {
		c.Waiting("waiting, because " + why.Message)
	}
}
