// Package logging writes an agent's log in Consul's formats, to the terminal, a
// rotated file, syslog and anyone who is monitoring it.
package logging

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
)

// LevelTrace is the most detailed level.
const LevelTrace = slog.LevelDebug - 4

// ParseLevel reads a level's name in any case.
func ParseLevel(name string) (slog.Level, error) {
	switch strings.ToLower(name) {
	case "trace":
		return LevelTrace, nil
	case "debug":
		return slog.LevelDebug, nil
	case "info":
		return slog.LevelInfo, nil
	case "warn", "warning":
		return slog.LevelWarn, nil
	case "err", "error":
		return slog.LevelError, nil
	}
	return 0, fmt.Errorf("Unknown log level: %q; use trace, debug, info, warn or error", name)
}

// Options say where the log goes.
type Options struct {
	Level          slog.Level
	JSON           bool
	Output         io.Writer
	File           FileOptions // off if its Path is empty
	SyslogFacility string      // off if empty
}

// Log is the destination of an agent's loggers. Only an error waits for the outputs, and briefly.
type Log struct {
	json bool
	// wanted is the lowest level that the outputs or any monitor take.
	wanted atomic.Int64

	mu       sync.Mutex
	level    slog.Level
	outputs  []*Queue
	monitors map[*Monitor]struct{}
	repeats  repeats
	closed   bool
}

// New opens the log's outputs.
func New(opts Options) (*Log, error) {
	l := &Log{json: opts.JSON, monitors: map[*Monitor]struct{}{}, repeats: repeats{known: map[string]*repeat{}}}
	l.SetLevel(opts.Level)
	if err := l.openOutputs(opts); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Logger returns the root logger, whose module is "agent".
func (l *Log) Logger() *slog.Logger { return slog.New(&handler{log: l, module: "agent"}) }

// Named returns a logger for a part of logger's module: "agent" becomes "agent.dns".
func Named(logger *slog.Logger, name string) *slog.Logger { return logger.With(moduleKey, name) }

// SetLevel changes the least level that is written out.
func (l *Log) SetLevel(level slog.Level) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.level = level
	l.updateWanted()
}

func (l *Log) updateWanted() {
	wanted := l.level
	for monitor := range l.monitors {
		wanted = min(wanted, monitor.level)
	}
	l.wanted.Store(int64(wanted))
}

// Close reports the repeats still being counted and closes the outputs. Later lines are dropped.
func (l *Log) Close() error {
	l.mu.Lock()
	if l.repeats.timer != nil {
		l.repeats.timer.Stop()
	}
	l.writeCounts()
	l.closed = true
	l.mu.Unlock()

	errs := make([]error, len(l.outputs))
	var closing sync.WaitGroup
	for i, output := range l.outputs {
		closing.Go(func() { errs[i] = output.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

// record logs an entry. For an error it waits for the write, since a crash may follow.
func (l *Log) record(e *entry) {
	l.add(e)
	if e.level >= slog.LevelError {
		for _, output := range l.outputs {
			output.Flush()
		}
	}
}

func (l *Log) add(e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	for monitor := range l.monitors {
		monitor.offer(e)
	}
	if e.level >= l.level {
		l.writeOrCount(e)
	}
}
