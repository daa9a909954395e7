// Package liblog passes the messages of raft, memberlist and NATS to the daemon's log.
//
// Each message gets the attribute "library". Warnings and errors keep their level, and lesser messages are logged at
// debug. Two rules keep the log readable:
//
//   - Libraries warn of things that happen at every clean start and stop, such as a connection that has just closed.
//     Their users name those messages as transient. A transient message is logged at debug, until it has kept coming
//     for ten seconds.
//   - Above debug, each kind of message is logged once a minute. The next one says how many were left out, in the
//     attribute "suppressed".
package liblog

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// Options describes a library.
type Options struct {
	// Library is the value of the attribute "library".
	Library string
	// ShowInfo keeps the level of the library's messages at info. It is for a library that says little there.
	ShowInfo bool
	// Transient, if set, reports whether a message also occurs for a moment in a healthy cluster. It must not block.
	Transient func(message string, args []any) bool
}

// Logger is the log of one library. It is safe for concurrent use.
type Logger struct {
	log     *slog.Logger
	options Options

	mu      sync.Mutex
	repeats map[string]*repeats // The keys come from kindOf.
}

// New returns a Logger that writes to log.
func New(log *slog.Logger, options Options) *Logger {
	return &Logger{
		log:     log.With("library", options.Library),
		options: options,
		repeats: map[string]*repeats{},
	}
}

// DebugEnabled reports whether messages at debug are logged, for a caller that would have to format them.
func (l *Logger) DebugEnabled() bool { return l.log.Enabled(context.Background(), slog.LevelDebug) }

// Log takes a message at the level that the library gave it. The args are pairs of a key and a value.
func (l *Logger) Log(level slog.Level, message string, args ...any) {
	shown := level >= slog.LevelWarn || (level >= slog.LevelInfo && l.options.ShowInfo)
	if !shown {
		l.log.Debug(message, args...)
		return
	}
	transient := l.options.Transient != nil && l.options.Transient(message, args)
	now := time.Now()

	l.mu.Lock()
	r := l.repeatsOf(kindOf(message, args), now)
	r.note(now)
	if transient && !r.persistent() {
		l.mu.Unlock()
		l.log.Debug(message, args...)
		return
	}
	suppressed, allowed := r.allow(now)
	l.mu.Unlock()

	if !allowed {
		return
	}
	if suppressed > 0 {
		args = slices.Concat(args, []any{"suppressed", suppressed})
	}
	l.log.Log(context.Background(), level, message, args...)
}
