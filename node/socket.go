package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"skerry/job/wake"

	"skerry/job"
	"skerry/job/wire"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/leader"
	"skerry/node/state"
)

const (
	requestTimeout = 10 * time.Second
	replyTimeout   = time.Minute
)

func listen(path string) (*net.UnixListener, error) {
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
		return nil, fmt.Errorf("another skerry daemon is serving %s; stop it, or set SKERRY_SOCKET for this one", path)
	}
	// The socket takes its name only once anyone may connect, and it replaces a dead daemon's in one step.
	fresh := path + "~"
	err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(fresh))
	var listener *net.UnixListener
	if err == nil {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: fresh})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the socket %s: %w; run as root, or set SKERRY_SOCKET to a short path of your own", path, err)
	}
	// It is left behind at exit, so that commands wait for a daemon that is only restarting.
	listener.SetUnlinkOnClose(false)
	if err := errors.Join(os.Chmod(fresh, 0o666), os.Rename(fresh, path)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (d *daemon) serveSocket(ctx context.Context, listener *net.UnixListener) {
	var calls sync.WaitGroup
	defer calls.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	users := newAllowances()
	for ctx.Err() == nil {
		conn, err := listener.AcceptUnix()
		if err != nil {
			wake.After(ctx, 50*time.Millisecond) // Out of descriptors, or stopping.
			continue
		}
		calls.Go(func() { d.serveConnection(ctx, conn, users) })
	}
}

// localCall is a call from a process of this machine.
type localCall struct {
	leader.Call
	conn *net.UnixConn
	// rest gives up the call's place among its user's active ones, before it waits or streams.
	rest func()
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
	c.User, c.Root = d.users.user(peer), peer.Uid == self
	if c.Op == string(api.Submit) || c.Op == string(api.CreateStep) {
		if c.Process, err = agent.Identify(d.Name, int(peer.Pid)); err != nil {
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
	err := errors.Join(conn.SetWriteDeadline(time.Now().Add(replyTimeout)), wire.Write(conn, response), conn.SetWriteDeadline(time.Time{}))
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

// caller is who makes a call that nodes answer among themselves.
func (d *daemon) caller(c *localCall) state.Caller {
	setup := d.agent.Setup()
	return state.Caller{UID: c.User.UID, Name: c.User.Name, Admin: c.Root || setup != nil && c.User.InAny(setup.Admins)}
}
