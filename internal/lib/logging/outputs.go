package logging

import (
	"fmt"
	"io"
	"log/slog"
	"time"

	gsyslog "github.com/hashicorp/go-syslog"
)

const (
	// maxQueuedBytes is how far each output may fall behind before it loses lines.
	maxQueuedBytes = 1 << 20
	// errorFlushTimeout is how long an error waits to be written.
	errorFlushTimeout = 20 * time.Millisecond
)

// openOutputs gives each output its own queue, so that one that is stuck stops no other.
func (l *Log) openOutputs(opts Options) error {
	l.addOutput("stdout", writeTo(opts.Output), nil)
	if opts.File.Path != "" {
		file, err := OpenFile(opts.File)
		if err != nil {
			return fmt.Errorf("log_file: %w", err)
		}
		l.addOutput("log_file", writeTo(file), file.Close)
	}
	if opts.SyslogFacility != "" {
		syslog, err := gsyslog.NewLogger(gsyslog.LOG_NOTICE, opts.SyslogFacility, "consul")
		if err != nil {
			return fmt.Errorf("enable_syslog: %w", err)
		}
		write := func(line Line) error { return syslog.WriteLevel(levelOf(line.Level).priority, line.Text) }
		l.addOutput("syslog", write, syslog.Close)
	}
	return nil
}

func writeTo(w io.Writer) func(Line) error {
	return func(line Line) error {
		_, err := w.Write(line.Text)
		return err
	}
}

func (l *Log) addOutput(name string, write func(Line) error, closeOutput func() error) {
	failing := false
	l.outputs = append(l.outputs, NewQueue(Output{
		Name: name, MaxQueuedBytes: maxQueuedBytes, FlushTimeout: errorFlushTimeout, Close: closeOutput,
		Write: func(line Line) error {
			err := write(line)
			if err == nil {
				failing = false
			}
			return err
		},
		Gap: func(lost int) Line {
			attrs := []slog.Attr{slog.String("output", name), slog.Int("dropped", lost)}
			return l.line(newEntry(slog.LevelWarn, "agent", "lines of the log were lost here", attrs))
		},
		// The report goes to the failing output too, so only the first of a run is reported.
		Failed: func(err error) {
			if !failing {
				failing = true
				l.add(newEntry(slog.LevelError, "agent", "cannot write to "+name, []slog.Attr{slog.String("error", err.Error())}))
			}
		},
	}))
}

func (l *Log) line(e *entry) Line { return Line{Text: e.format(l.json), Level: e.level} }

// write needs the lock, which keeps the lines in one order on every output.
func (l *Log) write(e *entry) {
	line := l.line(e)
	for _, output := range l.outputs {
		output.Add(line)
	}
}
