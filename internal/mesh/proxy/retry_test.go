package proxy

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"muster/internal/mesh/plan"
)

// flaky fails as told until its count of failures is used up, and then mirrors.
func flaky(t *testing.T, failures *atomic.Int32, fail http.HandlerFunc) string {
	return httpApp(t, func(w http.ResponseWriter, r *http.Request) {
		if failures.Add(-1) < 0 {
			mirror(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		fail(w, r)
	})
}

func TestRequestIsRetriedOnlyAsTheRouteSays(t *testing.T) {
	answering := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
	}
	breaking := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	unavailable := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Grpc-Status", "14") }
	on := func(condition string) plan.Retry { return plan.Retry{Count: 2, On: []string{condition}} }
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		for at, c := range []struct {
			retry        plan.Retry
			fail         http.HandlerFunc
			size, trials int
		}{
			{plan.Retry{}, breaking, 10, 1},
			{plan.Retry{}, answering(503), 10, 1},
			{on("connect-failure"), breaking, 10, 1},
			{on("gateway-error"), answering(500), 10, 1},
			{on("5xx"), answering(500), 10, 3},
			{on("reset"), breaking, maxKeptBytes, 3},
			{on("reset"), breaking, 3 * maxKeptBytes, 1},
			{on("retriable-4xx"), answering(409), 0, 3},
			{on("unavailable"), unavailable, 10, 3},
			{plan.Retry{Count: 1, StatusCodes: []int{418}}, answering(418), 10, 2},
		} {
			var failures atomic.Int32
			failures.Store(2)
			p := startProxy(t, protocol, flaky(t, &failures, c.fail))
			p.edit(func(d draft) { d.route.Retry = c.retry })
			body := strings.Repeat("x", c.size)
			got := p.post(client, strings.NewReader(body))
			require.EqualValues(t, c.trials, 2-failures.Load(), "case %d", at)
			require.Equal(t, c.trials == 3, got.body == "/"+body, "case %d", at)
		}
	})
}

func TestRequestThatWasNeverSentGoesElsewhere(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		p := startProxy(t, protocol, freeAddress(t), httpApp(t, mirror), freeAddress(t))
		body := strings.Repeat("x", 2*maxKeptBytes)
		for range 3 {
			require.True(t, p.post(client, strings.NewReader(body)).body == "/"+body)
		}
		p.edit(func(d draft) { d.Endpoints["up"] = d.Endpoints["up"][:1] })
		require.Equal(t, "connect-failed", p.post(client, nil).cause())
	})
}

func TestOnlyASafeRequestIsResentWhenAPooledConnectionBreaks(t *testing.T) {
	t.Parallel()
	for method, want := range map[string]int{"GET": http.StatusOK, "DELETE": http.StatusServiceUnavailable} {
		p := startProxy(t, plan.HTTP, tcpApp(t, func(conn net.Conn) {
			in := bufio.NewReader(conn)
			_, _ = http.ReadRequest(in)
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			_, _ = http.ReadRequest(in)
		}))
		conn := dial(t, p.address)
		in := bufio.NewReader(conn)
		for _, want := range []int{http.StatusOK, want} {
			_, _ = io.WriteString(conn, method+" / HTTP/1.1\r\nHost: db\r\n\r\n")
			response, err := http.ReadResponse(in, nil)
			require.Equal(t, want, readReply(t, response, err).StatusCode, method)
		}
	}
}

func TestHTTP2RequestIsResentOnlyIfItWasNotProcessed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		refuse func(*http2.Framer) error
		want   string
	}{
		"refused stream": {func(f *http2.Framer) error { return f.WriteRSTStream(1, http2.ErrCodeRefusedStream) }, "/body"},
		"going away":     {func(f *http2.Framer) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, "/body"},
		"protocol error": {func(f *http2.Framer) error { return f.WriteRSTStream(1, http2.ErrCodeProtocol) }, "upstream-reset"},
	} {
		p := startProxy(t, plan.HTTP2, tcpApp(t, func(conn net.Conn) {
			_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			for err := framer.WriteSettings(); err == nil; {
				var frame http2.Frame
				if frame, err = framer.ReadFrame(); err == nil && frame.Header().Type == http2.FrameData {
					err = c.refuse(framer)
				}
			}
		}))
		p.edit(func(d draft) {
			d.cluster.Targets = append(d.cluster.Targets, plan.Target{Endpoints: "next"})
			d.Endpoints["next"] = endpointsAt(httpApp(t, mirror))
		})
		require.Contains(t, p.post(newClient(t, plan.HTTP), strings.NewReader("body")).body, c.want, name)
	}
}

func TestTimeouts(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		p := startProxy(t, protocol, httpApp(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		p.edit(func(d draft) { d.route.Timeout = 20 * time.Millisecond })
		got := p.post(client, nil)
		require.Equal(t, http.StatusGatewayTimeout, got.StatusCode)
		require.Equal(t, "timeout: the request took over 20ms", got.Header.Get(errorHeader))
		p.edit(func(d draft) { d.route.Timeout, d.route.IdleTimeout = 0, 20*time.Millisecond })
		require.Equal(t, "idle-timeout", p.post(client, nil).cause())
	})
}

func TestCallerThatStopsReadingIsCutOff(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		stopped := make(chan struct{})
		p := startProxy(t, protocol, httpApp(t, func(w http.ResponseWriter, _ *http.Request) {
			defer close(stopped)
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 64<<10))
			}
		}))
		p.edit(func(d draft) { d.route.IdleTimeout = time.Second })
		response, err := client.Get("http://" + p.address)
		require.NoError(t, err)
		defer response.Body.Close()
		<-stopped
		awaitText(t, p.scrape, `cause="idle-timeout"`)
	})
}

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	for setting, limits := range map[string]plan.Limits{
		"MaxConcurrentRequests": {MaxConcurrentRequests: 2},
		"MaxPendingRequests":    {MaxConnections: 1, MaxPendingRequests: 1},
	} {
		release := make(chan struct{})
		p := startProxy(t, plan.HTTP, httpApp(t, func(http.ResponseWriter, *http.Request) { <-release }))
		p.edit(func(d draft) { d.cluster.Limits = limits })
		replies := make(chan reply, 3)
		for range 3 {
			go func() { replies <- p.get("/") }()
		}
		require.Contains(t, (<-replies).Header.Get(errorHeader), "limit-reached: db is at its "+setting)
		close(release)
		for range 2 {
			require.Equal(t, http.StatusOK, (<-replies).StatusCode)
		}
	}
}
