package server_test

import (
	"context"
	"net"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/lib/codec"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/server"
	"muster/internal/server/servertest"
)

func registerWeb(t *testing.T, s *server.Server, node string, status model.Status) {
	servertest.Register(t, s, model.Node{Name: node, Address: "127.0.0.1"}, model.Service{ID: "web", Name: "web"}, status)
}

// overTCP returns a function that sends requests to s as another agent does.
func overTCP(t *testing.T, s *server.Server) (send func(context.Context, rpc.Request) (rpc.Reply, error), hangUp func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	noCluster := func() string { return "" }
	mux := rpc.NewMux(rpc.MuxOptions{Datacenter: "dc1", ClusterID: noCluster, Logger: testutil.Logger(t)})
	mux.Handle(rpc.Protocol, rpc.NewServer(s, nil).ServeConn)
	mux.Serve(listener)
	t.Cleanup(mux.Close)
	router := rpc.NewRouter(rpc.RouterOptions{Dialer: &rpc.Dialer{Datacenter: "dc1", ClusterID: noCluster}})
	t.Cleanup(router.Close)
	return func(ctx context.Context, request rpc.Request) (rpc.Reply, error) {
		return router.Forward(ctx, listener.Addr().String(), request)
	}, router.Close
}

func TestParkedQueriesEndInEveryWayAndLeaveNothing(t *testing.T) {
	const queries = 300
	s := servertest.New(t, "dc1", nil)
	registerWeb(t, s, "a", model.Passing)
	send, hangUp := overTCP(t, s)
	settles := func(what string, holds func() bool) {
		require.Eventually(t, holds, testutil.Patience, time.Millisecond, what)
	}
	run := func(wait time.Duration, end func(cancel func()), check func(rpc.Reply, error) bool) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		request := rpc.Request{Op: op.ServiceHealth.Name, Body: "web"}
		held, err := send(ctx, request)
		require.NoError(t, err)
		request.Have, request.Wait = held.Version, wait
		before := runtime.NumGoroutine()
		var asking sync.WaitGroup
		for range queries {
			asking.Go(func() {
				if reply, err := send(ctx, request); !check(reply, err) {
					t.Errorf("got %+v, %v", reply, err)
				}
			})
		}
		if end != nil {
			settles("they block", func() bool { return s.BlockedQueries() == queries })
			settles("only the callers have goroutines", func() bool { return runtime.NumGoroutine() < before+queries+queries/2 })
			end(cancel)
		}
		asking.Wait()
		settles("they are gone", func() bool { return s.BlockedQueries() == 0 })
	}
	failsWith := func(kind model.Kind) func(rpc.Reply, error) bool {
		return func(_ rpc.Reply, err error) bool { return model.KindOf(err) == kind }
	}
	run(time.Hour, func(func()) { registerWeb(t, s, "a", model.Critical) },
		func(r rpc.Reply, err error) bool { return err == nil && r.Delta && r.KnownLeader })
	run(time.Millisecond, nil, func(r rpc.Reply, err error) bool { return err == nil && r.Unchanged })
	run(time.Hour, func(func()) { s.ReleaseBlocked() }, failsWith(model.ErrNoLeader))
	run(time.Hour, func(cancel func()) { cancel() }, failsWith(model.ErrUncertain))
	run(time.Hour, func(func()) { hangUp() }, failsWith(model.ErrUncertain))
}

// The clock stands still, since answers are forgotten every second.
func TestWatchersShareAnAnswerOnlyWithThoseOfTheSameRights(t *testing.T) {
	synctest.Test(t, watchersShareByRights)
}

func watchersShareByRights(t *testing.T) {
	sees := func(node string) *acl.Rights {
		return acl.NewRights(node, []acl.Rule{
			{Target: acl.Target{Resource: acl.Service, Name: "web"}, Access: acl.Read},
			{Target: acl.Target{Resource: acl.Node, Name: node}, Access: acl.Read},
		}, acl.Defaults{})
	}
	tokens := map[string]*acl.Rights{"one": sees("a"), "two": sees("b")}
	s := servertest.New(t, "dc1", tokens)
	registerWeb(t, s, "a", model.Passing)
	registerWeb(t, s, "b", model.Passing)
	ask := func(token, service string) (seen string, bytes rpc.Encoded) {
		body, err := codec.Marshal(service)
		require.NoError(t, err)
		reply, err := s.Serve(t.Context(), rpc.Request{
			Op: op.ServiceHealth.Name, Token: token, Body: codec.Raw(body), Wait: time.Hour, Wake: func() {},
		})
		require.NoError(t, err)
		bytes = reply.Body.(rpc.Encoded)
		instances, err := op.Decode[[]model.Instance](codec.Raw(bytes))
		require.NoError(t, err)
		for _, instance := range instances {
			seen += instance.Node.Name + " " + string(instance.Checks[0].Status)
		}
		return seen, bytes
	}
	expect := func(token, service, want string) {
		t.Helper()
		seen, _ := ask(token, service)
		require.Equal(t, want, seen)
	}
	expect("one", "web", "a passing")
	expect("two", "web", "b passing")
	expect("one", "db", "")
	registerWeb(t, s, "a", model.Critical)
	expect("one", "web", "a critical")
	tokens["one"] = sees("c")
	expect("one", "web", "")

	_, first := ask("two", "web")
	_, second := ask("two", "web")
	require.Same(t, &first[0], &second[0])
	time.Sleep(2 * time.Second)
	_, later := ask("two", "web")
	require.NotSame(t, &first[0], &later[0])
}
