package proxy

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

// A narrowApp takes one HTTP/2 stream on each connection, and holds requests for /wait.
type narrowApp struct {
	*httptest.Server
	connections      atomic.Int64
	arrived, release chan struct{}
}

func startNarrowApp(t *testing.T) *narrowApp {
	a := &narrowApp{arrived: make(chan struct{}, 100), release: make(chan struct{})}
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/wait" {
			a.arrived <- struct{}{}
			<-a.release
		}
	}))
	a.Config.Protocols, a.Config.HTTP2 = bareHTTP2()
	a.Config.HTTP2.MaxConcurrentStreams = 1
	a.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			a.connections.Add(1)
		}
	}
	a.Start()
	t.Cleanup(func() { a.Config.Close() })
	return a
}

func TestLimitsBoundAnHTTP2Upstream(t *testing.T) {
	t.Parallel()
	app := startNarrowApp(t)
	p := startProxy(t, plan.HTTP2, app.Listener.Addr().String())
	p.edit(func(d draft) { d.cluster.Limits = plan.Limits{MaxConnections: 2, MaxPendingRequests: 3} })
	replies := make(chan reply, 6)
	call := func() { replies <- p.get("/wait") }
	for range 2 {
		require.Equal(t, http.StatusOK, p.get("/").StatusCode) // so the proxy has heard of the stream limit
		go call()
		<-app.arrived
	}
	for range 4 {
		go call()
	}
	require.Contains(t, (<-replies).Header.Get(errorHeader), "limit-reached: db is at its MaxPendingRequests")
	close(app.release)
	for range 5 {
		require.Equal(t, http.StatusOK, (<-replies).StatusCode)
	}
	require.EqualValues(t, 2, app.connections.Load())

	app.CloseClientConnections()
	places := p.config.Load().clusters["up"].limits.http2Connections.taken
	for range 2 {
		places <- struct{}{} // waits for a closed connection to free its place
	}
	require.Equal(t, http.StatusOK, p.get("/").StatusCode, "an instance may always have one connection")
}

func TestPendingHTTP2RequestsAreAllServed(t *testing.T) {
	t.Parallel()
	app := startNarrowApp(t)
	p := startProxy(t, plan.HTTP2, app.Listener.Addr().String())
	p.edit(func(d draft) { d.cluster.Limits.MaxConnections = 1 })
	require.Equal(t, http.StatusOK, p.get("/").StatusCode)
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { require.Equal(t, map[string]int{"": 10}, p.tally(10)) })
	}
	callers.Wait()
	require.EqualValues(t, 1, app.connections.Load())
}
