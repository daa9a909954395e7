package liblog

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"

	"github.com/hashicorp/go-hclog"
)

// HCLog returns l in the form that raft takes.
func (l *Logger) HCLog() hclog.Logger {
	// The logger itself writes nothing. Its sinks get every message, whatever its level.
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(sink{l})
	return logger
}

// Standard returns l in the form that memberlist takes. A line's level is read from a prefix such as "[WARN]".
func (l *Logger) Standard() *log.Logger {
	return l.HCLog().StandardLogger(&hclog.StandardLoggerOptions{InferLevels: true})
}

// sink is an hclog.SinkAdapter.
type sink struct{ logger *Logger }

func (s sink) Accept(_ string, level hclog.Level, message string, args ...any) {
	args = slices.Clone(args)
	for i, arg := range args {
		// A value from hclog.Fmt is a format and its arguments, which only hclog knows to expand.
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			args[i] = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
	}
	s.logger.Log(slogLevel(level), message, args...)
}

func slogLevel(level hclog.Level) slog.Level {
	switch level {
	case hclog.Error:
		return slog.LevelError
	case hclog.Warn:
		return slog.LevelWarn
	case hclog.Info:
		return slog.LevelInfo
	default:
		return slog.LevelDebug
	}
}
