package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/protocol"
)

const (
	requestTimeout    = 10 * time.Second
	largeReplyTimeout = time.Minute
)

// localCall is a call from a process of this machine.
type localCall struct {
	protocol.Call
	conn *net.UnixConn
	// rest gives up the call's place among its user's active ones, before it waits or streams.
	rest func()
	// lookupFailure is why the caller's membership of the admins' groups is not known.
	lookupFailure error
}

func (d *daemon) serveConnection(ctx context.Context, conn *net.UnixConn, users *allowances) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	peer, err := peerCredentials(conn)
	if err != nil {
		return
	}
	self := uint32(os.Geteuid())
	if self != 0 && peer.Uid != self {
		respond(conn, nil, api.Errorf(api.Denied, "this skerry daemon runs without root, and serves only the user with id %d", self))
		return
	}
	user, allowed := users.enter(peer.Uid)
	if !allowed {
		respond(conn, nil, api.Errorf(api.Invalid, "you have %d connections to the daemon, which is the limit; let some commands end", users.maxConnections))
		return
	}
	defer users.leave(peer.Uid)
	if hasSentNothing(conn) {
		return // It asks whether the daemon is alive, so it must not queue behind its user's calls.
	}
	select {
	case user.active <- struct{}{}:
	case <-ctx.Done():
		return
	}
	c := &localCall{conn: conn, rest: sync.OnceFunc(func() { <-user.active })}
	defer c.rest()
	if err := readRequest(conn, &c.Request); err != nil {
		respond(conn, nil, err)
		return
	}
	release, err := user.hold(ctx, c)
	if err != nil {
		respond(conn, nil, err)
		return
	}
	defer release()
	c.Root = peer.Uid == self
	if err := d.identify(c, peer); err != nil {
		respond(conn, nil, err)
		return
	}
	if c.Op == string(api.Submit) && hasHungUp(conn) {
		return // Its user gave up, as on a frozen daemon, and may well have submitted it elsewhere.
	}
	if c.Op == string(api.Submit) || c.Op == string(api.CreateStep) {
		c.Process, err = agent.Identify(d.Name, int(peer.Pid))
		if err != nil {
			c.Process = job.Process{Node: d.Name} // It is gone already, and its job will be seen to have no owner.
		}
	}
	d.route(ctx, c)
}

func readRequest(conn net.Conn, request *api.Request) error {
	const maxID = 64
	err := errors.Join(conn.SetReadDeadline(time.Now().Add(requestTimeout)), wire.Read(conn, api.MaxRequest, request), conn.SetReadDeadline(time.Time{}))
	switch {
	case err != nil:
		return fmt.Errorf("the request cannot be read: %w", err)
	case request.Format > api.Format:
		return fmt.Errorf("this command speaks format %d, and the daemon only %d; restart the daemon with the newer skerry", request.Format, api.Format)
	case request.ID == "" || len(request.ID) > maxID:
		return fmt.Errorf("a request needs an id of up to %d bytes", maxID)
	}
	return nil
}

// respond reports whether the caller was told that its call succeeded.
func respond(conn net.Conn, body wire.Raw, failure error) bool {
	response := api.Response{Body: body}
	if failure != nil {
		refusal, worded := errors.AsType[*api.Error](failure)
		if !worded {
			refusal = api.Errorf(api.Invalid, "%v", failure)
		}
		response = api.Response{Error: refusal}
	}
	err := errors.Join(conn.SetWriteDeadline(time.Now().Add(largeReplyTimeout)), wire.Write(conn, response), conn.SetWriteDeadline(time.Time{}))
	return err == nil && failure == nil
}

// untilHangUp gives a context that ends when the caller does. The caller must have nothing more to send.
func (c *localCall) untilHangUp(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() { // It ends with the connection, which serveConnection closes.
		_, _ = io.CopyN(io.Discard, c.conn, 1)
		cancel()
	}()
	return ctx
}

// hasSentNothing waits for the caller's first byte, and reports whether it has shut down its side instead.
func hasSentNothing(conn *net.UnixConn) (nothing bool) {
	raw, err := conn.SyscallConn()
	if err != nil || conn.SetReadDeadline(time.Now().Add(requestTimeout)) != nil {
		return false
	}
	_ = raw.Read(func(fd uintptr) bool { // Reading the request meets any failure again.
		n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
		nothing = err == nil && n == 0
		return !errors.Is(err, unix.EAGAIN)
	})
	return nothing
}

// hasHungUp reports whether the caller has closed the connection.
func hasHungUp(conn *net.UnixConn) (gone bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // It fails only when the daemon is stopping.
		events := []unix.PollFd{{Fd: int32(fd)}}
		_, err := unix.Poll(events, 0)
		gone = err == nil && events[0].Revents&unix.POLLHUP != 0
	})
	return gone
}
