package proxy

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

func TestBodiesPassWhole(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		m := startMesh(t, protocol, httpApp(t, mirror))
		for _, size := range []int{0, 1, 4000, 5000, maxKeptBytes + 1, 2 << 20} {
			body := strings.Repeat(rand.Text(), size/26+1)[:size]
			require.True(t, m.web.post(client, strings.NewReader(body)).body == "/"+body, "%d bytes with a length", size)
			require.True(t, m.web.post(client, io.MultiReader(strings.NewReader(body))).body == "/"+body, "%d bytes without", size)
		}
	})
}

func TestStreamsFlowBothWaysAndEndWithTrailers(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		m := startMesh(t, protocol, httpApp(t, func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			control.Flush()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); control.Flush() {
				fmt.Fprintln(w, "got", lines.Text())
			}
			w.Header().Set(http.TrailerPrefix+"Sum", r.Trailer.Get("Sum")+r.Trailer.Get(identityHeader))
		}))
		body, writer := io.Pipe()
		request, _ := http.NewRequest(http.MethodPost, "http://"+m.web.address, body)
		request.Trailer = http.Header{"Sum": {"42"}, identityHeader: {"forged"}}
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		lines := bufio.NewReader(response.Body)
		for _, word := range []string{"one\n", "two\n"} {
			_, _ = io.WriteString(writer, word)
			line, err := lines.ReadString('\n')
			require.NoError(t, err)
			require.Equal(t, "got "+word, line)
		}
		writer.Close()
		_, err = io.ReadAll(lines)
		require.NoError(t, err)
		require.Equal(t, "42", response.Trailer.Get("Sum"))
	})
}

func TestResponsesWithoutABody(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		m := startMesh(t, protocol, httpApp(t, func(w http.ResponseWriter, r *http.Request) {
			var status int
			_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "hello")
		}))
		for range 2 {
			for _, status := range []int{204, 304, 200} {
				response, err := client.Get(fmt.Sprintf("http://%s/%d", m.web.address, status))
				got := readReply(t, response, err)
				require.Equal(t, status, got.StatusCode)
				require.Equal(t, status == 200, got.body == "hello")
			}
			response, err := client.Head("http://" + m.web.address + "/200")
			require.EqualValues(t, 5, readReply(t, response, err).ContentLength)
		}
	})
}

func TestBrokenResponseDoesNotLookWhole(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		begun := make(chan struct{})
		m := startMesh(t, protocol, httpApp(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "part")
			http.NewResponseController(w).Flush()
			<-begun
			panic(http.ErrAbortHandler)
		}))
		response, err := client.Get("http://" + m.web.address)
		require.NoError(t, err)
		defer response.Body.Close()
		close(begun)
		_, err = io.ReadAll(response.Body)
		require.Error(t, err)
	})
}

func TestApplicationHearsThatItsCallerLeft(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		ctx, leave := context.WithCancel(t.Context())
		heard := make(chan struct{})
		m := startMesh(t, protocol, httpApp(t, func(_ http.ResponseWriter, r *http.Request) {
			leave()
			<-r.Context().Done()
			close(heard)
		}))
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.web.address, nil)
		_, err := client.Do(request) //nolint:bodyclose // there is none
		require.ErrorIs(t, err, context.Canceled)
		<-heard
		awaitText(t, m.web.scrape, "muster_proxy_requests_total")
		require.NotContains(t, m.web.scrape()+m.db.scrape(), "upstream-reset")
	})
}

func TestConcurrentRequestsGetTheirOwnResponses(t *testing.T) {
	eachVersion(t, func(t *testing.T, client *http.Client, protocol plan.Protocol) {
		m := startMesh(t, protocol, httpApp(t, mirror))
		var callers sync.WaitGroup
		for range 16 {
			callers.Go(func() {
				for range 20 {
					body := rand.Text()
					if got := m.web.post(client, strings.NewReader(body)).body; got != "/"+body {
						t.Errorf("sent %s and got %s", body, got)
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestStalledStreamsHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	const stalled = 24
	var begun sync.WaitGroup
	begun.Add(stalled)
	m := startMesh(t, plan.HTTP2, httpApp(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			mirror(w, r)
			return
		}
		_, _ = w.Write(make([]byte, 3*streamWindowBytes/2))
		begun.Done()
		<-r.Context().Done()
	}))
	client := newClient(t, plan.HTTP2)
	client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
	for range stalled {
		response, err := client.Get("http://" + m.web.address + "/large")
		require.NoError(t, err)
		defer response.Body.Close()
	}
	begun.Wait()
	require.Equal(t, "/", m.web.post(client, nil).body)
}

func TestHalfClosedCallerGetsItsPipelinedResponses(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, tcpApp(t, func(conn net.Conn) {
		for in := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			if request.URL.Path == "/slow" { // it answers once it has heard of the half-close
				_, _ = in.Peek(1)
			}
			fmt.Fprintf(conn, "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(request.URL.Path), request.URL.Path)
		}
	}))
	conn := dial(t, m.web.address)
	_, _ = io.WriteString(conn, "GET /a HTTP/1.1\r\nHost: db\r\n\r\n\r\nGET /slow HTTP/1.1\r\nHost: db\r\n\r\n")
	require.NoError(t, conn.CloseWrite())
	all, err := io.ReadAll(conn)
	require.NoError(t, err)
	const head = "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: "
	require.Equal(t, head+"2\r\n\r\n/a"+head+"5\r\n\r\n/slow", string(all))
}

func TestOldClientsAndServers(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, tcpApp(t, func(conn net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\n"+request.Host)
		}
	}))
	got := m.web.send("GET / HTTP/1.0\r\n\r\n")
	require.Equal(t, "db", got.body)
	require.Empty(t, got.TransferEncoding)
	require.Equal(t, "db", m.web.get("/").body)
}

func TestContinueIsSentOnlyForAnAllowedRequest(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, httpApp(t, mirror))
	p.edit(func(d draft) { d.route.Match.Path = plan.TextMatch{Is: plan.Exact, Text: "/"} })
	const rest = " HTTP/1.1\r\nHost: db\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
	require.Equal(t, http.StatusNotFound, p.send("PUT /other"+rest).StatusCode)

	conn := dial(t, p.address)
	in := bufio.NewReader(conn)
	_, _ = io.WriteString(conn, "PUT /"+rest)
	response, err := http.ReadResponse(in, nil)
	require.Equal(t, http.StatusContinue, readReply(t, response, err).StatusCode)
	_, _ = io.WriteString(conn, "hi")
	response, err = http.ReadResponse(in, nil)
	require.Equal(t, "/hi", readReply(t, response, err).body)
}

func TestEarlyResponseReachesACallerThatIsStillSending(t *testing.T) {
	t.Parallel()
	m := startMesh(t, plan.HTTP, httpApp(t, mirror))
	m.intend(entry.SourceIntention{Action: entry.Deny})
	got := m.web.send("POST / HTTP/1.1\r\nHost: db\r\nContent-Length: 9999999\r\n\r\n" + strings.Repeat("x", 100_000))
	require.Equal(t, "denied", got.cause())
	require.True(t, got.Close)
}

func upgradeAndEcho(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		mirror(w, r)
		return
	}
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+r.Header.Get("Upgrade")+"\r\n\r\nfirst")
	_, _ = io.Copy(conn, buffered)
}

func openWebSocket(t *testing.T, p *testProxy, path string) net.Conn {
	conn := dial(t, p.address)
	in := bufio.NewReader(conn)
	_, _ = io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: db\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n\r\nearly")
	response, err := http.ReadResponse(in, nil)
	require.Equal(t, "websocket", readReply(t, response, err).Header.Get("Upgrade"))
	first := make([]byte, len("firstearly"))
	_, err = io.ReadFull(in, first)
	require.NoError(t, err)
	require.Equal(t, "firstearly", string(first))
	return conn
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	for _, protocol := range []plan.Protocol{plan.HTTP, plan.HTTP2} {
		m := startMesh(t, protocol, httpApp(t, upgradeAndEcho))
		conn := openWebSocket(t, m.web, "/")
		require.NoError(t, ping(conn))
	}
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, service := grpc.NewServer(), health.NewServer()
	healthpb.RegisterHealthServer(server, service)
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	t.Cleanup(server.Stop)
	m := startMesh(t, plan.GRPC, listener.Addr().String())
	conn, err := grpc.NewClient(m.web.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	client := healthpb.NewHealthClient(conn)

	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{Service: "unknown"})
	require.Equal(t, codes.NotFound, status.Code(err), "a status that comes with no message: %v", err)

	watch, err := client.Watch(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	for _, want := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_SERVING, healthpb.HealthCheckResponse_NOT_SERVING} {
		service.SetServingStatus("", want)
		got, err := watch.Recv()
		require.NoError(t, err)
		require.Equal(t, want, got.GetStatus())
	}

	m.denyPrefix("/grpc.health.v1.Health/Watch")
	_, err = watch.Recv()
	require.Error(t, err)
	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	m.denyPrefix("/grpc.health.v1.Health/Check")
	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{})
	require.Equal(t, codes.PermissionDenied, status.Code(err))
	require.ErrorContains(t, err, "denied: web may not call db")
}
