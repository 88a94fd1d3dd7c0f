package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"muster/internal/mesh/plan"
)

// recordingApp answers every request, and keeps the bytes that it was sent.
func recordingApp(t *testing.T) (string, *syncBuffer) {
	var seen syncBuffer
	return tcpApp(t, func(conn net.Conn) {
		for in := bufio.NewReader(io.TeeReader(conn, &seen)); ; {
			request, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			if _, err := io.ReadAll(request.Body); err != nil {
				return
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		}
	}), &seen
}

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	t.Parallel()
	app, seen := recordingApp(t)
	p := startProxy(t, plan.HTTP, app)
	const post = "POST / HTTP/1.1\r\nHost: db\r\n"
	for _, request := range []string{
		post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
		post + "Content-Length: +1\r\n\r\na",
		post + "Content-Length: 1, 1\r\n\r\na",
		post + "Content-Length : 1\r\n\r\na",
		post + "Transfer-Encoding : chunked\r\n\r\n0\r\n\r\n",
		post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
		post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: identity\r\n\r\n0\r\n\r\n",
		post + "X: a\rContent-Length: 1\r\n\r\na",
		post + "Host: other\r\n\r\n",
		"GET / HTTP/1.1\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: a b\r\n\r\n",
		"GET /a#/../b HTTP/1.1\r\nHost: db\r\n\r\n",
		"GET /a%00 HTTP/1.1\r\nHost: db\r\n\r\n",
		"GET x:admin HTTP/1.1\r\nHost: db\r\n\r\n",
		"GET / HTTP/3.0\r\nHost: db\r\n\r\n",
		"CONNECT db:22 HTTP/1.1\r\nHost: db\r\n\r\n",
	} {
		got := p.send(request)
		require.Equal(t, "bad-request", got.cause(), "%q", request)
		require.True(t, got.Close, "%q", request)
	}
	require.Empty(t, seen.String())

	for _, chunks := range []string{"1\na\r\n0\r\n\r\n", "1\r\nab\r\n0\r\n\r\n", "0x1\r\na\r\n0\r\n\r\n"} {
		require.Equal(t, "bad-request", p.send(post+"Transfer-Encoding: chunked\r\n\r\n"+chunks).cause(), "%q", chunks)
	}
}

func TestEachRequestIsFramedAnew(t *testing.T) {
	t.Parallel()
	const post = "POST / HTTP/1.1\r\nHost: db\r\n"
	for sent, want := range map[string]string{
		post + "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\na\r\n0\r\n\r\n":  post + "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
		post + "Connection: Content-Length\r\nContent-Length: 01\r\n\r\na":                       post + "Content-Length: 1\r\n\r\na",
		post + "X: a\r\n Content-Length: 5\r\n\r\n":                                              post + "X: a Content-Length: 5\r\nContent-Length: 0\r\n\r\n",
		post + "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n\r\n": post + "Content-Length: 0\r\n\r\n",
		"POST http://db/x/.. HTTP/1.0\r\nHost: other\r\nTransfer-Encoding: chunked\r\n\r\n":      post + "Content-Length: 0\r\n\r\n",
	} {
		app, seen := recordingApp(t)
		require.Equal(t, http.StatusOK, startProxy(t, plan.HTTP, app).send(sent).StatusCode, "%q", sent)
		require.Equal(t, want, seen.String())
	}
}

func TestHTTP2CannotWriteAnHTTP1Request(t *testing.T) {
	t.Parallel()
	app, seen := recordingApp(t)
	p := startProxy(t, plan.HTTP, app)
	send := func(method, path, host, length string) (status string) {
		conn := dial(t, p.address)
		_, _ = io.WriteString(conn, http2.ClientPreface)
		framer := http2.NewFramer(conn, conn)
		framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
		var block bytes.Buffer
		encoder := hpack.NewEncoder(&block)
		for _, field := range [][2]string{{":method", method}, {":scheme", "http"}, {":path", path}, {":authority", host}, {"content-length", length}} {
			require.NoError(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
		}
		require.NoError(t, framer.WriteSettings())
		require.NoError(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true}))
		for {
			frame, err := framer.ReadFrame()
			require.NoError(t, err)
			switch frame := frame.(type) {
			case *http2.MetaHeadersFrame:
				return frame.PseudoValue("status")
			case *http2.RSTStreamFrame:
				return "reset"
			}
		}
	}
	for _, c := range [][3]string{{"GET /admin", "/", "db"}, {"GET", "/?a HTTP/1.1", "db"}, {"GET", "/", "db x"}, {"GET", "/\r\nX: y", "db"}} {
		require.Contains(t, []string{"400", "reset"}, send(c[0], c[1], c[2], "0"), "%q", c)
	}
	require.Empty(t, seen.String())
	send("POST", "/", "db", "5")
	require.NotContains(t, seen.String(), "Content-Length: 5")
}

func TestStrayBytesFromAnUpstreamReachNoCaller(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, tcpApp(t, func(conn net.Conn) {
		for in := bufio.NewReader(conn); ; {
			if _, err := http.ReadRequest(in); err != nil {
				return
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nrealHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray")
		}
	}))
	require.Equal(t, map[string]int{"real": 3}, p.tally(3))
}

func TestUnaskedUpgradeIsNoTunnel(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, tcpApp(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
		echo(conn)
	}))
	require.Equal(t, "upstream-reset", p.get("/").cause())
	require.Equal(t, "upstream-reset", p.get("/", "Connection: Upgrade", "Upgrade: websocket").cause())
}

func TestHeadsAreBounded(t *testing.T) {
	t.Parallel()
	p := startProxy(t, plan.HTTP, httpApp(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			w.Header().Set("X", strings.Repeat("x", defaultMaxHeaderBytes))
		}
	}))
	ofSize := func(size int) string {
		const start, end = "GET / HTTP/1.1\r\nHost: db\r\nX: ", "\r\n\r\n"
		return start + strings.Repeat("x", size-len(start+end)) + end
	}
	require.Equal(t, http.StatusOK, p.send(ofSize(defaultMaxHeaderBytes)).StatusCode)
	require.Equal(t, "headers-too-large", p.send(ofSize(defaultMaxHeaderBytes+1)).cause())
	require.Contains(t, p.get("/large").body, "too large")
	p.edit(func(d draft) { d.handler.HTTP.MaxHeaderBytes = 1 << 10 })
	require.Equal(t, http.StatusOK, p.send(ofSize(1<<10)).StatusCode)
	require.Equal(t, "headers-too-large", p.send(ofSize(1<<10+1)).cause())
}

func TestBodyOfAGetIsNeverServedAsARequest(t *testing.T) {
	t.Parallel()
	served := make(chan []string, 1)
	p := startProxy(t, plan.HTTP, tcpApp(t, func(conn net.Conn) { // it reads no bodies
		var paths []string
		for in := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(in)
			if err != nil {
				break
			}
			paths = append(paths, request.URL.Path)
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
			if request.Close {
				break
			}
		}
		served <- paths
	}))
	const hidden = "GET /admin HTTP/1.1\r\nHost: db\r\n\r\n"
	p.send("GET / HTTP/1.1\r\nHost: db\r\nContent-Length: " + strconv.Itoa(len(hidden)) + "\r\n\r\n" + hidden)
	require.Equal(t, []string{"/"}, <-served)
}
