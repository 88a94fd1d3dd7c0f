package audit

import (
	"errors"
	"io"
	"log/slog"
	"time"

	"muster/internal/lib/logging"
)

const (
	// maxQueuedBytes is how far a sink may fall behind before it loses events.
	maxQueuedBytes = 16 << 20
	// writeTimeout is how long a request waits for its event to be written.
	writeTimeout = 100 * time.Millisecond
)

// Log writes events to its sinks.
type Log struct {
	Logger *slog.Logger
	sinks  []*sink
}

type sink struct {
	name  string
	queue *logging.Queue
}

// AddSink has events written to out, which Close closes. Call it before Record.
func (l *Log) AddSink(name string, out io.WriteCloser) {
	s := &sink{name: name}
	s.queue = logging.NewQueue(logging.Output{
		Name: "audit." + name, MaxQueuedBytes: maxQueuedBytes, FlushTimeout: writeTimeout, Close: out.Close,
		Write: func(line logging.Line) error {
			_, err := out.Write(line.Text)
			return err
		},
		Gap:    func(lost int) logging.Line { return logging.Line{Text: encode(Event{Type: Gap, Lost: lost})} },
		Failed: func(err error) { l.Logger.Error("cannot write to the audit log", "sink", name, "error", err) },
	})
	l.sinks = append(l.sinks, s)
}

// Record writes an event. It waits for a sink that keeps up, so that a crash loses
// no event of a request that was answered. A sink that is stuck or fails is
// reported, and stops neither the other sinks nor the request.
func (l *Log) Record(event Event) {
	text := encode(event)
	for _, s := range l.sinks {
		if s.queue.Add(logging.Line{Text: text}) {
			s.queue.Flush()
		} else {
			l.Logger.Error("the audit log is losing events, since its sink does not keep up", "sink", s.name)
		}
	}
}

// Close writes the events that are queued, and closes the sinks.
func (l *Log) Close() error {
	var errs []error
	for _, s := range l.sinks {
		errs = append(errs, s.queue.Close())
	}
	return errors.Join(errs...)
}
