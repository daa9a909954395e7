// Package daemonlog is the daemon's log.
//
// Each line goes to standard error, and into memory, from where `skerry debug` fetches the latest ones. These must
// always hold:
//
//   - Logging never waits for standard error, which may be a full pipe or a file on a hung disk. So any code may log
//     while it holds a lock. Lines that find no room are left out there, and a later line says how many.
//   - What is in memory is bounded, and lacks the values that are marked [Private].
package daemonlog

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
)

const (
	// maxRecent is the bytes of the latest lines that are kept, which is enough for some thousands of jobs.
	maxRecent = 1 << 20
	// maxWarnings is the same for warnings and errors. They are kept apart, so that jobs do not push them out.
	maxWarnings = 256 << 10
)

// Log is a logger that remembers its latest lines.
type Log struct {
	*slog.Logger
	output   *asyncWriter
	recent   *ring
	warnings *ring
}

// New returns a log that writes the lines of at least this level to output. The caller must close it.
func New(output io.Writer, level slog.Level) *Log {
	l := &Log{
		output:   newAsyncWriter(output),
		recent:   &ring{maxBytes: maxRecent},
		warnings: &ring{maxBytes: maxWarnings},
	}
	// However quiet the admin wants standard error, memory gets the lines from info up.
	recentLevel := min(level, slog.LevelInfo)
	l.Logger = slog.New(slog.NewMultiHandler(
		slog.NewTextHandler(l.output, &slog.HandlerOptions{Level: level}),
		slog.NewTextHandler(l.recent, &slog.HandlerOptions{Level: recentLevel, ReplaceAttr: hidePrivate}),
		slog.NewTextHandler(l.warnings, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: hidePrivate}),
	))
	return l
}

// Recent returns the latest lines, oldest first.
func (l *Log) Recent() []byte { return l.recent.contents() }

// Warnings returns the latest warnings and errors, oldest first.
func (l *Log) Warnings() []byte { return l.warnings.contents() }

// Close writes the lines that still wait, unless the output takes too long.
func (l *Log) Close() { l.output.close() }

// Private is the type for a logged value that may hold a password, such as a quotation of the config file or the
// output of an admin's command. It goes to standard error, but not into the archive that an admin may send to others.
type Private string

func hidePrivate(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() != slog.KindAny {
		return attr
	}
	if _, private := attr.Value.Any().(Private); private {
		return slog.String(attr.Key, "(hidden)")
	}
	return attr
}

// ParseLevel reads the value of --log-level.
func ParseLevel(name string) (slog.Level, error) {
	switch strings.ToLower(name) {
	case "debug":
		return slog.LevelDebug, nil
	case "info":
		return slog.LevelInfo, nil
	case "warn":
		return slog.LevelWarn, nil
	case "error":
		return slog.LevelError, nil
	}
	return 0, fmt.Errorf("--log-level or $SKERRY_LOG_LEVEL takes debug, info, warn or error, not %.40q", name)
}
