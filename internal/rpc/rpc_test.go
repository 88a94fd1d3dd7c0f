package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
)

type handlerFunc func(context.Context, Request) (Reply, error)

func (f handlerFunc) Serve(ctx context.Context, r Request) (Reply, error) { return f(ctx, r) }

func echo(_ context.Context, r Request) (Reply, error) {
	return Reply{Body: r.Body, Meta: Meta{KnownLeader: true}}, nil
}

type fixedMembers []model.Member

func (m fixedMembers) Members() []model.Member  { return m }
func (m fixedMembers) Changed() <-chan struct{} { return make(chan struct{}) }

type testServer struct {
	*Mux
	addr netip.AddrPort
}

func startTestServer(t *testing.T, handler handlerFunc) testServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	mux := NewMux(MuxOptions{Datacenter: "dc1", ClusterID: func() string { return "ours" }, Logger: testutil.Logger(t)})
	mux.Handle(Protocol, NewServer(handler, nil).ServeConn)
	mux.Serve(listener)
	t.Cleanup(mux.Close)
	return testServer{mux, listener.Addr().(*net.TCPAddr).AddrPort()}
}

func routerTo(t *testing.T, hold time.Duration, servers ...testServer) *Router {
	var members fixedMembers
	for _, s := range servers {
		members = append(members, model.Member{
			Datacenter: "dc1", Addr: s.addr, Status: model.MemberAlive, Server: &model.ServerInfo{RPCPort: s.addr.Port()},
		})
	}
	dialer := &Dialer{Datacenter: "dc1", ClusterID: func() string { return "ours" }}
	router := NewRouter(RouterOptions{Dialer: dialer, LAN: members, HoldTimeout: hold})
	t.Cleanup(router.Close)
	return router
}

var (
	aRead  = op.Info{Name: "read", ReadOnly: true, Repeatable: true}
	aWrite = op.Info{Name: "write", Repeatable: true}
)

func expectEcho(t *testing.T, router *Router, text string) {
	t.Helper()
	reply, err := router.Do(t.Context(), aRead, Request{Body: text})
	if got, _ := op.Decode[string](reply.Body); err != nil || got != text {
		t.Errorf("got %.40q, %v; want %.40q", got, err, text)
	}
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	router := routerTo(t, testutil.Patience, startTestServer(t, echo))
	var calls sync.WaitGroup
	for i := range 200 {
		calls.Go(func() { expectEcho(t, router, strings.Repeat(fmt.Sprint(i, ","), 1+i*i)) })
	}
	calls.Wait()
}

func TestHangingUpEndsTheCallOnTheServer(t *testing.T) {
	started, ended := make(chan struct{}), make(chan struct{})
	router := routerTo(t, 0, startTestServer(t, func(ctx context.Context, _ Request) (Reply, error) {
		close(started)
		<-ctx.Done()
		close(ended)
		return Reply{}, ctx.Err()
	}))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-started; cancel() }()
	if _, err := router.Do(ctx, aRead, Request{Wait: time.Hour}); !errors.Is(err, model.ErrUncertain) {
		t.Errorf("got %v", err)
	}
	<-ended
}

func TestErrorsKeepTheirKindAndText(t *testing.T) {
	router := routerTo(t, 0, startTestServer(t, func(context.Context, Request) (Reply, error) {
		return Reply{}, model.ErrDenied.Errorf("not you")
	}))
	if _, err := router.Do(t.Context(), aWrite, Request{}); !errors.Is(err, model.ErrDenied) || err.Error() != "not you" {
		t.Errorf("got %v", err)
	}
}

// A write whose server dies is sent to another under the same ID, unless it
// could then take effect twice.
func TestAWriteWithAnUnknownOutcome(t *testing.T) {
	for _, repeatable := range []bool{true, false} {
		t.Run(fmt.Sprint("repeatable=", repeatable), func(t *testing.T) {
			var mu sync.Mutex
			var seen []Request
			servers := make([]testServer, 2)
			for i := range servers {
				mu.Lock()
				servers[i] = startTestServer(t, func(ctx context.Context, r Request) (Reply, error) {
					mu.Lock()
					defer mu.Unlock()
					if seen = append(seen, r); len(seen) == 1 {
						go servers[i].Close()
						<-ctx.Done()
					}
					return echo(ctx, r)
				})
				mu.Unlock()
			}
			_, err := routerTo(t, testutil.Patience, servers...).Do(t.Context(), op.Info{Name: "w", Repeatable: repeatable}, Request{})

			mu.Lock()
			defer mu.Unlock()
			if !repeatable && (!errors.Is(err, model.ErrUncertain) || len(seen) != 1) {
				t.Errorf("sent %d times, and failed with %v", len(seen), err)
			}
			if repeatable && (err != nil || len(seen) != 2 || seen[0].ID != seen[1].ID || seen[0].Repeated || !seen[1].Repeated) {
				t.Errorf("sent as %+v, and ended with %v", seen, err)
			}
		})
	}
}

func TestFailuresSayWhetherAWriteMayHaveBeenApplied(t *testing.T) {
	if _, err := routerTo(t, 0).Do(t.Context(), aWrite, Request{}); !errors.Is(err, model.ErrUnreachable) {
		t.Errorf("with no servers: %v", err)
	}
	answers := make(chan error, 2)
	answers <- model.ErrUncertain.Errorf("lost the lead")
	answers <- model.ErrRateLimited.Errorf("slow down")
	router := routerTo(t, testutil.Patience, startTestServer(t, func(context.Context, Request) (Reply, error) { return Reply{}, <-answers }))
	if _, err := router.Do(t.Context(), aWrite, Request{}); model.KindOf(err) != model.ErrUncertain {
		t.Errorf("refused on the second attempt: %v", err)
	}
}

func TestAServerThatIsAliveButStuckIsGivenUpOn(t *testing.T) {
	router := routerTo(t, 0, startTestServer(t, func(ctx context.Context, _ Request) (Reply, error) {
		<-ctx.Done()
		return Reply{}, ctx.Err()
	}))
	router.readTimeout = time.Millisecond
	if _, err := router.Do(t.Context(), aRead, Request{}); err == nil || !strings.Contains(err.Error(), "rpc_client_timeout") {
		t.Errorf("got %v", err)
	}
}

func TestANewLeaderIsAskedDirectlyThoughItRefusedDuringItsElection(t *testing.T) {
	var elected atomic.Bool
	answer := func(name, leader string) handlerFunc {
		return func(context.Context, Request) (Reply, error) {
			if !elected.Load() {
				return Reply{}, model.ErrNoLeader
			}
			return Reply{Body: name, Leader: leader, Meta: Meta{KnownLeader: true}}, nil
		}
	}
	leader := startTestServer(t, answer("leader", ""))
	follower := startTestServer(t, answer("follower", leader.addr.String()))
	router := routerTo(t, 0, leader, follower)
	router.lan.ranked("dc1")
	router.lan.demote(destination{"dc1", leader.addr.String()}, false) // so that the follower is first
	for range 2 {
		if _, err := router.attempt(t.Context(), aRead, Request{}); !errors.Is(err, model.ErrNoLeader) {
			t.Fatalf("got %v", err)
		}
	}
	elected.Store(true)
	expectEcho(t, router, "follower")
	expectEcho(t, router, "leader")
}

func TestLedgerKnowsTheOldestOpenWrite(t *testing.T) {
	l := newWriteIDs()
	first, second := l.open(), l.open()
	l.finish(second.Seq)
	if id := l.open(); id.Oldest != first.Seq {
		t.Errorf("with the first still open: %+v", id)
	}
	l.finish(first.Seq)
	if id := l.open(); id.Oldest != 3 {
		t.Errorf("with two settled: %+v", id)
	}
}

func TestHandshakeRefusesStrangers(t *testing.T) {
	server := startTestServer(t, echo)
	for _, c := range []struct{ datacenter, cluster, protocol, want string }{
		{"dc2", "ours", Protocol, `in datacenter "dc1", not "dc2"`},
		{"dc1", "theirs", Protocol, `cluster ours, not "theirs"`},
		{"dc1", "ours", "rpc/99", `protocol "rpc/99" is unknown`},
	} {
		dialer := Dialer{Datacenter: c.datacenter, ClusterID: func() string { return c.cluster }}
		if _, err := dialer.Dial(t.Context(), c.datacenter, server.addr.String(), c.protocol); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestGarbageCostsOnlyItsConnection(t *testing.T) {
	server := startTestServer(t, echo)
	router := routerTo(t, 0, server)
	expectEcho(t, router, "before")
	for _, garbage := range []string{"GET / HTTP/1.1\r\nHost: muster\r\n\r\n", "\x16\x03\x01", strings.Repeat("\xff", 64)} {
		conn, err := net.Dial("tcp", server.addr.String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, garbage)
		if answer, _ := io.ReadAll(conn); len(answer) > 0 {
			t.Errorf("%q was answered with %q", garbage, answer)
		}
		conn.Close()
	}
	expectEcho(t, router, "after")
}

func TestAnOversizeRequestIsNotSent(t *testing.T) {
	router := routerTo(t, 0, startTestServer(t, echo))
	if _, err := router.Do(t.Context(), aWrite, Request{Body: make([]byte, maxRequestSize)}); !errors.Is(err, model.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	expectEcho(t, router, "still works")
}

// Whatever is read as a frame is exactly the bytes consumed, and a server that is
// sent those bytes goes on until its peer hangs up or errs.
func FuzzFrames(f *testing.F) {
	request, _ := newFrame(frameRequest, &Request{Op: "KV.Get", Token: "t"}, "key", maxRequestSize)
	f.Add(request.appendTo(nil))
	f.Add(request.appendTo(request.appendTo(nil)))
	f.Add(frame{typ: frameCancel, call: 7}.appendTo(frame{typ: framePing}.appendTo(nil)))
	f.Add(bytes.Repeat([]byte{0xff}, framePrefixSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bytes.NewReader(data)
		if got, err := readFrame(in, maxRequestSize); err == nil && !bytes.Equal(got.appendTo(nil), data[:len(data)-in.Len()]) {
			t.Errorf("read as %+v", got)
		}
		ours, theirs := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, theirs) }()
		go func() {
			_, _ = theirs.Write(data)
			theirs.Close()
		}()
		NewServer(handlerFunc(echo), nil).ServeConn(ours)
	})
}
