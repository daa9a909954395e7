package bus

// This file passes what the NATS server and client have to say to the daemon's log.

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"skerry/internal/liblog"
)

// serverLog is a server.Logger.
type serverLog struct{ log *liblog.Logger }

// attachServerLog leaves tracing off at every level. A trace shows the contents of messages, such as the environments
// of jobs.
func attachServerLog(s *server.Server, log *slog.Logger) {
	const debug, trace = true, false
	s.SetLogger(serverLog{liblog.New(log, liblog.Options{Library: "nats-server"})}, debug, trace)
}

func (l serverLog) Tracef(string, ...any)             {}
func (l serverLog) Warnf(format string, args ...any)  { l.logf(slog.LevelWarn, format, args) }
func (l serverLog) Errorf(format string, args ...any) { l.logf(slog.LevelError, format, args) }
func (l serverLog) Fatalf(format string, args ...any) { l.logf(slog.LevelError, format, args) }

func (l serverLog) Debugf(format string, args ...any) {
	if l.log.DebugEnabled() {
		l.logf(slog.LevelDebug, format, args)
	}
}

// Noticef makes a warning of the one notice that means lost messages.
func (l serverLog) Noticef(format string, args ...any) {
	if strings.Contains(format, "Slow Consumer") {
		l.logf(slog.LevelWarn, format, args)
	} else {
		l.logf(slog.LevelInfo, format, args)
	}
}

func (l serverLog) logf(level slog.Level, format string, args []any) {
	// An error of the parser ends with some bytes of the stream, which may be part of a message.
	message, _, _ := strings.Cut(fmt.Sprintf(format, args...), ": proto=")
	l.log.Log(level, message)
}

// clientLog logs the events of NATS connections. That library has callbacks in place of a logger.
type clientLog struct{ log *liblog.Logger }

func newClientLog(log *slog.Logger) clientLog {
	return clientLog{liblog.New(log, liblog.Options{Library: "nats"})}
}

// attach is a nats.Option.
func (l clientLog) attach(options *nats.Options) error {
	options.AsyncErrorCB = l.logError
	options.DisconnectedErrCB = l.logDisconnect
	return nil
}

func (l clientLog) logError(_ *nats.Conn, subscription *nats.Subscription, err error) {
	level := slog.LevelError
	if isClosedConn(err) {
		level = slog.LevelDebug
	}
	if subscription == nil {
		l.log.Log(level, err.Error())
	} else {
		l.log.Log(level, err.Error(), "subject", subscription.Subject)
	}
}

func (l clientLog) logDisconnect(_ *nats.Conn, err error) {
	level := slog.LevelWarn
	if err == nil || isClosedConn(err) {
		level = slog.LevelDebug
	}
	l.log.Log(level, "disconnected from the hub", "error", err)
}

// isClosedConn reports whether err only says that one end closed the connection, as it does at each change of leader.
func isClosedConn(err error) bool {
	closings := []error{
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, syscall.EPIPE, syscall.ECONNRESET,
	}
	for _, closing := range closings {
		if errors.Is(err, closing) {
			return true
		}
	}
	return false
}
