package ui

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/require"
)

// startSockets returns the UI's URL, in front of an API that waits, panics, or repeats its request.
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
	return server.URL
}

// A page holds one socket.
type page struct {
	t        *testing.T
	root, id string
	conn     *websocket.Conn
}

// dial returns a page, or nil and the status of the refusal.
func dial(t *testing.T, root string, header http.Header) (*page, int) {
	conn, response, err := websocket.Dial(t.Context(), root+SocketPath, &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // Dial does
	require.NotNil(t, response, err)
	if conn == nil {
		return nil, response.StatusCode
	}
	conn.SetReadLimit(pieceSize + 4)
	t.Cleanup(func() { _ = conn.CloseNow() })
	var greeting struct{ Socket string }
	require.NoError(t, wsjson.Read(t.Context(), conn, &greeting))
	return &page{t, root, greeting.Socket, conn}, response.StatusCode
}

// ask sends a query, and returns the status and body of the HTTP response.
func (p *page) ask(method string, id int, path string) string {
	request, err := http.NewRequestWithContext(p.t.Context(), method, p.root+path, nil)
	require.NoError(p.t, err)
	request.Header = http.Header{socketHeader: {p.id}, queryHeader: {strconv.Itoa(id)}, "X-Consul-Token": {"secret"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(p.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", string(body)))
}

type reply struct {
	ID     uint32
	Status int
	Header http.Header
	Body   string
}

func (p *page) receive(id uint32) (got reply) {
	for {
		kind, message, err := p.conn.Read(p.t.Context())
		require.NoError(p.t, err)
		if kind == websocket.MessageText {
			require.NoError(p.t, json.Unmarshal(message, &got))
			require.Equal(p.t, id, got.ID)
			return got
		}
		require.Equal(p.t, id, binary.BigEndian.Uint32(message))
		got.Body += string(message[4:])
	}
}

func TestASocketAnswersQueriesWhileOthersWait(t *testing.T) {
	p, _ := dial(t, startSockets(t, false), nil)
	require.Equal(t, "202", p.ask(http.MethodGet, 1, "/v1/wait"))

	require.Equal(t, "202", p.ask(http.MethodGet, 2, "/v1/kv/a%2Fb?raw"))
	require.Equal(t, reply{2, http.StatusTeapot, http.Header{"X-Consul-Index": {"7"}}, "GET /v1/kv/a%2Fb?raw secret"}, p.receive(2))
	require.Equal(t, "202", p.ask(http.MethodGet, 3, "/v1/large"))
	require.Len(t, p.receive(3).Body, 3*pieceSize+1)
	require.Equal(t, "418 PUT /v1/kv/a secret", p.ask(http.MethodPut, 4, "/v1/kv/a"), "a write is answered over HTTP")

	require.NoError(t, wsjson.Write(t.Context(), p.conn, map[string]int{"Cancel": 1}))
	p.receive(1)
}

func TestSocketsAreRefused(t *testing.T) {
	_, status := dial(t, startSockets(t, true), nil)
	require.Equal(t, http.StatusNotFound, status, "blocked by the configuration")

	_, status = dial(t, startSockets(t, false), http.Header{"Origin": {"http://elsewhere.invalid"}})
	require.Equal(t, http.StatusForbidden, status, "from another origin")

	root := startSockets(t, false)
	for range maxSockets {
		_, status = dial(t, root, nil)
		require.Equal(t, http.StatusSwitchingProtocols, status)
	}
	_, status = dial(t, root, nil)
	require.Equal(t, http.StatusTooManyRequests, status)
}

func TestQueriesAreRefused(t *testing.T) {
	p, _ := dial(t, startSockets(t, false), nil)
	for id := range maxQueriesPerSocket {
		require.Equal(t, "202", p.ask(http.MethodGet, id, "/v1/wait"))
	}
	require.Equal(t, "429 query 0 is running already", p.ask(http.MethodGet, 0, "/v1/wait"))
	require.Equal(t, "429 this socket has 64 queries running already", p.ask(http.MethodGet, 64, "/v1/wait"))
	require.Contains(t, p.ask(http.MethodGet, -1, "/v1/wait"), "400 X-Muster-Query must be")
	p.id = "another"
	require.Equal(t, "410 This agent does not have that socket", p.ask(http.MethodGet, 65, "/v1/wait"))
}

func TestASocketEnds(t *testing.T) {
	root := startSockets(t, false)
	for cause, provoke := range map[string]func(p *page){
		"a panic":       func(p *page) { p.ask(http.MethodGet, 1, "/v1/panic") },
		"a bad message": func(p *page) { _ = wsjson.Write(t.Context(), p.conn, "text") },
		"a large message": func(p *page) {
			_ = wsjson.Write(t.Context(), p.conn, map[string]int{strings.Repeat("a", maxMessageSize): 1})
		},
	} {
		p, _ := dial(t, root, nil)
		provoke(p)
		_, _, err := p.conn.Read(t.Context())
		require.Error(t, err, cause)
	}
}
