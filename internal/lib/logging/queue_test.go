package logging

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/lib/testutil"
)

// pipe is an output that can be stuck or failing.
type pipe struct {
	stuck chan struct{} // if set, writes wait until it is closed

	mu   sync.Mutex
	text bytes.Buffer
	err  error
}

func (p *pipe) Write(line []byte) (int, error) {
	if p.stuck != nil {
		<-p.stuck
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return 0, p.err
	}
	return p.text.Write(line)
}

func (p *pipe) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = err
}

func (p *pipe) take() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.text.Reset()
	return p.text.String()
}

func TestStuckOutputLosesCountedLinesAndHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &pipe{stuck: make(chan struct{})}
		log, _ := New(Options{Output: out})
		const total = 5000
		for i := range total {
			log.Logger().Info(strings.Repeat("x", 1000), "n", i)
		}
		if err := log.Close(); err == nil || !strings.Contains(err.Error(), "stdout is stuck") {
			t.Errorf("closing gave %v", err)
		}
		close(out.stuck)
		synctest.Wait()
		text := out.take()
		kept := strings.Count(text, " n=")
		if len(text) > 2*maxQueuedBytes+4096 || !strings.HasSuffix(text, fmt.Sprintf("output=stdout dropped=%d\n", total-kept)) {
			t.Errorf("%d lines in %d bytes, and at the end %q", kept, len(text), text[len(text)-100:])
		}
	})
}

func TestStuckOutputStopsNoOther(t *testing.T) {
	out, path := &pipe{stuck: make(chan struct{})}, filepath.Join(t.TempDir(), "log")
	log, _ := New(Options{Output: out, File: FileOptions{Path: path}})
	defer log.Close()
	defer close(out.stuck)
	log.Logger().Info("first")
	log.Logger().Info("second")
	testutil.Eventually(t, func() error {
		if text, _ := os.ReadFile(path); !bytes.Contains(text, []byte("second")) {
			return fmt.Errorf("the file holds %q", text)
		}
		return nil
	})
}

func TestAnErrorIsWrittenBeforeACrashCanFollow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &pipe{stuck: make(chan struct{})}
		log, _ := New(Options{Output: out})
		defer log.Close()
		time.AfterFunc(errorFlushTimeout/2, func() { close(out.stuck) })
		log.Logger().Info("before")
		log.Logger().Error("fatal")
		if text := out.take(); !strings.Contains(text, "before") || !strings.Contains(text, "fatal") {
			t.Errorf("got %q", text)
		}
	})
}

func TestStuckOutputDelaysOneError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &pipe{stuck: make(chan struct{})}
		log, _ := New(Options{Output: out})
		defer log.Close()
		defer close(out.stuck)
		began := time.Now() // on the test's own clock
		for i := range 100 {
			log.Logger().Error("failed", "n", i)
		}
		if waited := time.Since(began); waited != errorFlushTimeout {
			t.Errorf("errors waited %v", waited)
		}
	})
}

func TestFailedWritesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &pipe{err: errors.New("no space left")}
		log, _ := New(Options{Output: out})
		log.Logger().Info("one")
		log.Logger().Info("two")
		synctest.Wait()
		out.fail(nil)
		log.Logger().Info("three")
		log.Close()
		// The report of the failure is the third line lost.
		if lines := strings.Split(out.take(), "\n"); len(lines) != 3 || !strings.HasSuffix(lines[0], "dropped=3") || !strings.HasSuffix(lines[1], "three") {
			t.Errorf("got %q", lines)
		}
	})
}
