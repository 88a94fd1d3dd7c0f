package logging

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// HCLog returns a logger for Raft and autopilot that writes to logger. The
// messages named as chatter are logged at the debug level.
func HCLog(logger *slog.Logger, chatter ...string) hclog.Logger {
	adapter := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	adapter.RegisterSink(&hclogSink{logger, chatter})
	return adapter
}

type hclogSink struct {
	logger  *slog.Logger
	chatter []string
}

func (s *hclogSink) Accept(name string, from hclog.Level, message string, args ...any) {
	// Both libraries space their levels evenly: hclog's by one and slog's by four.
	level := slog.Level(4 * (from - hclog.Info))
	if slices.Contains(s.chatter, message) {
		level = slog.LevelDebug
	}
	logger := s.logger
	if !logger.Enabled(context.Background(), level) {
		return
	}
	if name != "" {
		logger = Named(logger, name)
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok {
			args[i] = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
	}
	logger.Log(context.Background(), level, message, args...)
}

// StdLogger returns a logger for Serf, memberlist and net/http that writes to
// logger. A line's own "[WARN]" gives its level; one without has the fallback.
func StdLogger(logger *slog.Logger, fallback slog.Level) *log.Logger {
	return log.New(lineWriter{logger, fallback}, "", 0)
}

type lineWriter struct {
	logger   *slog.Logger
	fallback slog.Level
}

var levelPrefix = regexp.MustCompile(`^\[([A-Z]+)\]:? *`)

func (w lineWriter) Write(p []byte) (int, error) {
	level, message := w.fallback, strings.TrimSpace(string(p))
	if match := levelPrefix.FindStringSubmatch(message); match != nil {
		if named, err := ParseLevel(match[1]); err == nil {
			level, message = named, message[len(match[0]):]
		}
	}
	w.logger.Log(context.Background(), level, message)
	return len(p), nil
}
