package ui

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/require"
)

// startSockets returns the socket's URL, in front of an API that waits, panics, or repeats its request.
func startSockets(t *testing.T, blocked bool) string {
	api := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case SocketPath:
			w.WriteHeader(http.StatusNotFound)
		case "/v1/wait":
			<-r.Context().Done()
		case "/v1/panic":
			panic(http.ErrAbortHandler)
		case "/v1/large":
			fmt.Fprint(w, strings.Repeat("x", 3*pieceSize+1))
		default:
			w.Header().Set("X-Consul-Index", "7")
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprint(w, r.Method, " ", r.URL, " ", r.Header.Get("X-Consul-Token"))
		}
	})
	handler, err := Mount(api, Options{Path: "/ui/", Queries: api, SocketBlocked: func() bool { return blocked }, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + SocketPath
}

// dial returns a socket, or nil and the status of the refusal.
func dial(t *testing.T, url string, header http.Header) (*websocket.Conn, int) {
	conn, response, err := websocket.Dial(t.Context(), url, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // Dial does
	require.NotNil(t, response, err)
	if conn != nil {
		conn.SetReadLimit(pieceSize + 4)
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

type reply struct {
	ID     uint32
	Status int
	Header http.Header
	Body   string
}

func exchange(t *testing.T, conn *websocket.Conn, q query) (got reply) {
	require.NoError(t, wsjson.Write(t.Context(), conn, q))
	for {
		kind, message, err := conn.Read(t.Context())
		require.NoError(t, err)
		if kind == websocket.MessageText {
			require.NoError(t, json.Unmarshal(message, &got))
			return got
		}
		require.Equal(t, q.ID, binary.BigEndian.Uint32(message))
		got.Body += string(message[4:])
	}
}

func TestASocketAnswersQueriesWhileOthersWait(t *testing.T) {
	url := startSockets(t, false)
	conn, _ := dial(t, url, nil)
	require.NoError(t, wsjson.Write(t.Context(), conn, query{ID: 1, URL: "/v1/wait"}))

	got := exchange(t, conn, query{ID: 2, URL: "/v1/kv/a%2Fb?raw", Token: "secret"})
	require.Equal(t, reply{2, http.StatusTeapot, http.Header{"X-Consul-Index": {"7"}}, "GET /v1/kv/a%2Fb?raw secret"}, got)
	require.Len(t, exchange(t, conn, query{ID: 3, URL: "/v1/large"}).Body, 3*pieceSize+1)
	for i, bad := range []string{"", "/debug/pprof/heap", "http://127.0.0.1/v1/kv/a", "/v1/%zz"} {
		require.Equal(t, http.StatusBadRequest, exchange(t, conn, query{ID: uint32(4 + i), URL: bad}).Status, bad)
	}
	require.EqualValues(t, 1, exchange(t, conn, query{ID: 1, Cancel: true}).ID)

	proxied, _ := dial(t, url, http.Header{"X-Consul-Token": {"proxy's"}})
	require.Equal(t, "GET /v1/a proxy's", exchange(t, proxied, query{URL: "/v1/a", Token: "page's"}).Body)
}

func TestSocketsAreRefused(t *testing.T) {
	_, status := dial(t, startSockets(t, true), nil)
	require.Equal(t, http.StatusNotFound, status, "blocked by the configuration")

	_, status = dial(t, startSockets(t, false), http.Header{"Origin": {"http://elsewhere.invalid"}})
	require.Equal(t, http.StatusForbidden, status, "from another origin")

	url := startSockets(t, false)
	for range maxSockets {
		_, status = dial(t, url, nil)
		require.Equal(t, http.StatusSwitchingProtocols, status)
	}
	_, status = dial(t, url, nil)
	require.Equal(t, http.StatusTooManyRequests, status)
}

func TestASocketEndsPastItsLimits(t *testing.T) {
	url := startSockets(t, false)
	var waiting []any
	for id := range uint32(maxQueriesPerSocket + 1) {
		waiting = append(waiting, query{ID: id, URL: "/v1/wait"})
	}
	for want, messages := range map[string][]any{
		"more than 64 queries": waiting,
		"running already":      {waiting[0], waiting[0]},
		"not a query":          {"text"},
		"":                     {query{URL: "/v1/panic"}},
	} {
		conn, _ := dial(t, url, nil)
		for _, message := range messages {
			require.NoError(t, wsjson.Write(t.Context(), conn, message))
		}
		_, _, err := conn.Read(t.Context())
		require.ErrorContains(t, err, want)
	}

	conn, _ := dial(t, url, nil)
	_ = wsjson.Write(t.Context(), conn, query{URL: "/v1/" + strings.Repeat("a", maxQuerySize)}) // it may be cut off
	_, _, err := conn.Read(t.Context())
	require.Error(t, err)
}
