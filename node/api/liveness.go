package api

// This file tells a slow call from a daemon that is frozen, that is, stopped or hung.
//
// A call may rightly take long, so its length says nothing about the daemon. While it waits, the client probes the
// daemon: it opens a second connection and sends nothing. A live daemon of any release answers or closes that.

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"skerry/internal/wake"
)

const (
	// probeInterval is the time before a call's first probe, and between its later ones.
	probeInterval = time.Second
	// maxProbeInterval is what the interval grows to with RetryForever, so that thousands of waiting sruns do not
	// load the daemon.
	maxProbeInterval = 30 * time.Second
	// frozenSeconds is how long a probe may go unanswered. The seconds are counted one by one, so that a command
	// that was itself stopped does not blame the daemon.
	frozenSeconds = 6
)

var errFrozen = errors.New("the daemon does not answer")

// watchDaemon probes the daemon until ctx ends or it is found frozen. Then a client with RetryForever tells its user
// and lets the call wait on, and any other ends the call through giveUp.
func (c Client) watchDaemon(ctx context.Context, giveUp context.CancelCauseFunc) {
	interval := probeInterval
	for !c.isFrozen(ctx) {
		if c.RetryForever {
			interval = min(2*interval, maxProbeInterval)
		}
		if !wake.After(ctx, interval) {
			return
		}
	}
	if c.RetryForever {
		c.sayWaiting(c.frozenError())
		return
	}
	giveUp(errFrozen)
}

// isFrozen makes one probe, and reports whether it went unanswered for frozenSeconds.
func (c Client) isFrozen(ctx context.Context) bool {
	conn, err := c.dial()
	if err != nil {
		// Only a full backlog, which shows as a timeout, points to a frozen daemon. One that has died breaks the
		// call's own connection, so the probe need not report it.
		failure, ok := errors.AsType[*net.OpError](err)
		return ok && failure.Timeout() && c.backlogStaysFull(ctx)
	}
	defer conn.Close()
	stopClosing := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stopClosing()
	if err := conn.CloseWrite(); err != nil {
		return false
	}
	for range frozenSeconds {
		if err := conn.SetReadDeadline(time.Now().Add(time.Second)); err != nil {
			return false
		}
		_, err := conn.Read(make([]byte, 1))
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
	}
	return true
}

// backlogStaysFull reports whether the socket takes no connection for frozenSeconds.
func (c Client) backlogStaysFull(ctx context.Context) bool {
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
