package audit

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// file is a sink whose writes wait until open is closed.
type file struct {
	open chan struct{}
	bytes.Buffer
}

func (f *file) Write(p []byte) (int, error) {
	<-f.open
	return f.Buffer.Write(p)
}

func (*file) Close() error { return nil }

func TestEventIsWrittenBeforeTheRequestEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, log := &file{open: make(chan struct{})}, &Log{Logger: slog.New(slog.DiscardHandler)}
		log.AddSink("main", out)
		defer log.Close()
		time.AfterFunc(writeTimeout/2, func() { close(out.open) })
		log.Record(Event{Type: HTTP})
		if !strings.Contains(out.String(), HTTP) {
			t.Errorf("the sink holds %q", out)
		}
	})
}

func TestStuckSinkDelaysOneRequestAndAccountsForEveryEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var agentLog bytes.Buffer
		out, log := &file{open: make(chan struct{})}, &Log{Logger: slog.New(slog.NewTextHandler(&agentLog, nil))}
		log.AddSink("main", out)
		const total = 20
		began := time.Now() // on the test's own clock
		for range total {
			log.Record(Event{Type: HTTP, Request: Request{Endpoint: strings.Repeat("x", maxQueuedBytes/16)}})
		}
		if waited := time.Since(began); waited != writeTimeout {
			t.Errorf("requests waited %v", waited)
		}
		close(out.open)
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
		lines := bytes.Split(bytes.TrimSpace(out.Bytes()), []byte("\n"))
		var last struct{ Payload Event }
		if err := json.Unmarshal(lines[len(lines)-1], &last); err != nil {
			t.Fatal(err)
		}
		if gap := last.Payload; gap.Type != Gap || gap.Lost == 0 || len(lines)-1+gap.Lost != total {
			t.Errorf("%d lines end with a %s of %d", len(lines), gap.Type, gap.Lost)
		}
		if !strings.Contains(agentLog.String(), "losing events") {
			t.Errorf("the agent logged %q", &agentLog)
		}
	})
}
