package socket

import (
	"context"
	"io"
	"math"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/token"
)

// noID is an id that the kernel gives to no user and no group.
const noID = math.MaxUint32

// Call is a call from a process of this machine. Only its handler's goroutine may use it.
type Call struct {
	// Call has the request, Root, and the ids of User. The user's name is their number until the handler looks it up.
	protocol.Call
	Conn *net.UnixConn
	PID  int
	// Visitor says that the daemon's own process is calling without a token, as the web page does for its visitors.
	// They own no job, and are no admins.
	Visitor bool
	// Bearer is set if that process calls with a token. User then has a name, and no groups until the handler looks
	// them up.
	Bearer *token.Claims

	quota       *userQuota
	releaseSlot func()
	sentPages   bool
	refusal     api.Code // It is the code with which the call was refused, for the log.
}

func newCall(conn *net.UnixConn, caller credentials, daemonUID uint32) *Call {
	call := &Call{Conn: conn, PID: int(caller.Pid)}
	if call.PID == os.Getpid() {
		call.Visitor = true
		call.User = job.User{UID: noID, GID: noID}
		return call
	}
	call.Root = caller.Uid == daemonUID
	call.User = job.User{
		UID:    caller.Uid,
		GID:    caller.Gid,
		Groups: caller.groups,
		Name:   strconv.Itoa(int(caller.Uid)),
	}
	return call
}

// actAs makes a visitor's call that of a token's user.
func (c *Call) actAs(claims token.Claims, daemonUID uint32) {
	c.Visitor = false
	c.Bearer = &claims
	c.User.UID = claims.UID
	c.User.Name = claims.User
	c.NoAdmin = !claims.Admin
	c.Root = claims.Admin && claims.UID == daemonUID
}

// IsFromWeb reports whether the call came through the web listener, and not from a command.
func (c *Call) IsFromWeb() bool { return c.Visitor || c.Bearer != nil }

// Respond sends the call's response, as the function Respond does.
func (c *Call) Respond(body wire.Raw, failure error) bool {
	if failure != nil {
		c.refusal = asRefusal(failure).Code
	}
	if c.sentPages {
		return c.writePage(newResponse(body, failure)) && failure == nil
	}
	return Respond(c.Conn, body, failure)
}

// SendPage sends a page of the reply other than the last, and reports whether the caller took it. The caller may stop
// reading for long, so the call no longer counts as active.
func (c *Call) SendPage(body wire.Raw) bool {
	c.ReleaseSlot()
	c.sentPages = true
	return c.writePage(api.Response{Body: body, More: true})
}

// writePage counts the page against the user's quota of bytes for as long as the caller leaves it unread.
func (c *Call) writePage(response api.Response) bool {
	release, err := c.quota.chargeBytes(len(response.Body))
	if err != nil {
		Refuse(c.Conn, err)
		return false
	}
	defer release()
	return write(c.Conn, response, protocol.MaxReaderPause)
}

// Refuse responds with an error.
func (c *Call) Refuse(failure error) { c.Respond(nil, failure) }

// ReleaseSlot stops counting the call among its user's active ones, of which there may be only a few.
// A handler calls it before it waits for long or streams.
func (c *Call) ReleaseSlot() { c.releaseSlot() }

// UntilHangUp returns a context that also ends when the caller hangs up. The caller must have nothing more to send.
func (c *Call) UntilHangUp(ctx context.Context) context.Context { return UntilHangUp(ctx, c.Conn) }

// HasHungUp reports, without waiting, whether the caller has closed the connection.
func (c *Call) HasHungUp() bool {
	raw, err := c.Conn.SyscallConn()
	if err != nil {
		return false
	}
	hungUp := false
	_ = raw.Control(func(fd uintptr) { // It fails only when the daemon is stopping.
		events := []unix.PollFd{{Fd: int32(fd)}}
		_, err := unix.Poll(events, 0)
		hungUp = err == nil && events[0].Revents&unix.POLLHUP != 0
	})
	return hungUp
}

// UntilHangUp returns a context that also ends when the other end of conn hangs up or sends anything.
// Whoever owns conn must close it in the end, which stops the goroutine that watches it.
func UntilHangUp(ctx context.Context, conn net.Conn) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.CopyN(io.Discard, conn, 1)
	}()
	return ctx
}
