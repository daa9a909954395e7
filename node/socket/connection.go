package socket

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
	"skerry/node/api"
)

const (
	// RequestTimeout is how long a caller may take to send its request.
	RequestTimeout = 10 * time.Second
	// maxRequestID bounds what the cluster keeps of each call in order to recognise its repetition.
	maxRequestID = 64
)

// serveConnection admits one connection, serves its call and closes it.
func (s *Server) serveConnection(ctx context.Context, conn *net.UnixConn, handler Handler) {
	ctx, closeConn := context.WithCancel(ctx)
	defer closeConn()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	caller, err := readCredentials(conn)
	if err != nil {
		return
	}
	daemonUID := uint32(os.Geteuid())
	if daemonUID != 0 && caller.Uid != daemonUID {
		const rootless = "this skerry daemon runs without root, and serves only the user with id %d"
		Refuse(conn, api.Errorf(api.Denied, rootless, daemonUID))
		return
	}
	call := newCall(conn, caller, daemonUID)
	if call.Visitor && !s.readOwnRequest(call, daemonUID) {
		return
	}
	uid := call.User.UID
	quota, allowed := s.quotas.connect(uid)
	if !allowed {
		const tooMany = "you have %d connections to the daemon, which is the limit; let some commands end"
		Refuse(conn, api.Errorf(api.Invalid, tooMany, s.quotas.maxConnections))
		return
	}
	defer s.quotas.disconnect(uid)
	if !call.IsFromWeb() && isLivenessProbe(conn) {
		return // Closing is the answer, and it must not queue behind the user's calls.
	}

	defer s.logCall(ctx, call, time.Now())
	serveCall(ctx, call, quota, handler)
}

// readOwnRequest reads a request of the daemon's own process, and reports whether the call goes on. It comes before
// any quota, since the request's token says whose that is. The web listener bounds these calls.
func (s *Server) readOwnRequest(call *Call, daemonUID uint32) bool {
	if isLivenessProbe(call.Conn) {
		return false
	}
	text, err := readRequest(call.Conn, &call.Request)
	if err != nil {
		call.Refuse(err)
		return false
	}
	if text == "" {
		return true
	}
	claims, err := s.Authenticate(text, call.Op)
	if err != nil {
		call.Refuse(err)
		return false
	}
	call.actAs(claims, daemonUID)
	return true
}

// serveCall reads a call's request within the user's quota, and gives the call to the handler.
func serveCall(ctx context.Context, call *Call, quota *userQuota, handler Handler) {
	releaseSlot, err := quota.takeActiveSlot(ctx)
	if err != nil {
		return // The daemon is stopping.
	}
	defer releaseSlot()
	call.quota = quota
	call.releaseSlot = releaseSlot

	if !call.IsFromWeb() {
		// A command is who the kernel says it is, whatever token it sends.
		if _, err := readRequest(call.Conn, &call.Request); err != nil {
			call.Refuse(err)
			return
		}
	}
	releaseRequest, err := quota.chargeRequest(ctx, call)
	if err != nil {
		call.Refuse(err)
		return
	}
	defer releaseRequest()
	handler(ctx, call)
}

// readRequest returns the request's token apart, so that it is not passed on with the rest.
func readRequest(conn net.Conn, request *api.Request) (token string, err error) {
	if err := wire.ReadWithin(conn, RequestTimeout, api.MaxRequest, request); err != nil {
		return "", fmt.Errorf("the request cannot be read: %w", err)
	}
	if request.Format > api.Format {
		const tooNew = "this command speaks format %d, and the daemon only %d; restart the daemon with the newer skerry"
		return "", fmt.Errorf(tooNew, request.Format, api.Format)
	}
	if request.ID == "" || len(request.ID) > maxRequestID {
		return "", fmt.Errorf("a request needs an id of up to %d bytes", maxRequestID)
	}
	token = request.Token
	request.Token = ""
	return token, nil
}

// isLivenessProbe waits for the caller's first byte, and reports whether the caller has shut down its side instead.
func isLivenessProbe(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	if err := conn.SetReadDeadline(time.Now().Add(RequestTimeout)); err != nil {
		return false
	}
	sentNothing := false
	_ = raw.Read(func(fd uintptr) (done bool) { // Reading the request meets any failure again, and reports it.
		n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
		sentNothing = err == nil && n == 0
		return !errors.Is(err, unix.EAGAIN)
	})
	return sentNothing
}

// logCall writes a line for a call that has ended. It leaves out the request and the text of a refusal, since
// either may quote a user's script or the config file.
func (s *Server) logCall(ctx context.Context, call *Call, began time.Time) {
	if !s.log.Enabled(ctx, slog.LevelDebug) {
		return
	}
	op := fmt.Sprintf("%.40s", call.Op) // The caller chose it, so it may be of any length.
	attrs := []any{"op", op, "uid", call.User.UID, "pid", call.PID, "took", time.Since(began)}
	if call.refusal != "" {
		attrs = append(attrs, "refused", call.refusal)
	}
	s.log.Debug("call", attrs...)
}
