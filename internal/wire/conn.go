package wire

import (
	"context"
	"net"
	"time"
)

// ReadWithin is Read for a frame that must arrive in time. It leaves the connection without a deadline for reads.
func ReadWithin(conn net.Conn, timeout time.Duration, limit int, v any) error {
	if err := conn.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	if err := Read(conn, limit, v); err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Time{}) // It fails only if the connection has ended, and the frame counts even so.
	return nil
}

// Exchange sends a request and reads its reply, of at most limit bytes. If ctx ends first, it closes the connection
// and returns the cause. Otherwise the connection stays open.
func Exchange(ctx context.Context, conn net.Conn, request any, limit int, reply any) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	// The other end may refuse a request before it has read all of it, so its reply counts even if the write fails.
	writeErr := Write(conn, request)
	readErr := Read(conn, limit, reply)
	if !stop() {
		return context.Cause(ctx)
	}
	if readErr != nil && writeErr != nil {
		return writeErr
	}
	return readErr
}
