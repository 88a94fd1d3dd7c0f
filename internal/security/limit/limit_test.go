package limit

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
	"muster/internal/op"
)

func TestConnsPastTheLimitAreRefusedAndThenDropped(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer inner.Close()
	conns := NewConns("the setting")
	conns.Set(2)
	accepted := make(chan net.Conn)
	go func() {
		for listener := conns.Watch(inner); ; {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			accepted <- conn
		}
	}()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", inner.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	expect := func(refused bool) net.Conn {
		t.Helper()
		dial()
		conn := <-accepted
		t.Cleanup(func() { conn.Close() })
		if err := Excess(conn); errors.Is(err, model.ErrRateLimited) != refused {
			t.Fatalf("got %v, want refused = %v", err, refused)
		}
		return conn
	}

	first := expect(false)
	expect(false)
	for range maxRefusedConns {
		expect(true)
	}
	if _, err := dial().Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("past the refused ones: %v", err)
	}
	first.Close()
	first.Close()
	expect(false)
	conns.Set(0)
	expect(false)
}

func TestRateRefillsAndSurvivesAnIdleReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRate("the setting")
		expect := func(want int) {
			t.Helper()
			taken := 0
			for taken < 100 && r.Take() == nil {
				taken++
			}
			if taken != want {
				t.Errorf("took %d, want %d", taken, want)
			}
		}
		expect(100)
		r.Set(2, 5)
		expect(5)
		r.Set(2, 5)
		expect(0)
		time.Sleep(time.Second)
		expect(2)
		r.Set(0.5, 0)
		expect(1)
		r.Set(0, 5)
		expect(100)
	})
}

func TestRequestModes(t *testing.T) {
	read, write, repair := op.Info{Name: "KV.Get", ReadOnly: true}, op.Info{Name: "KV.Set"}, op.Keyring.Info()
	for mode, want := range map[string]struct{ refused, logged bool }{
		"disabled": {}, "permissive": {logged: true}, "enforcing": {refused: true},
	} {
		var log strings.Builder
		r := NewRequests(slog.New(slog.NewTextHandler(&log, nil)))
		r.Set(mode, 0, 0.001)
		if err := errors.Join(r.Admit(write), r.Admit(read), r.Admit(read), r.Admit(repair)); err != nil {
			t.Errorf("%s: %v", mode, err)
		}
		if err := r.Admit(write); errors.Is(err, model.ErrRateLimited) != want.refused || (log.Len() > 0) != want.logged {
			t.Errorf("%s: the second write got %v and logged %q", mode, err, log.String())
		}
	}
}
