package grpcapi

import (
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
	"muster/internal/security/limit"
)

// servePlans returns a client of a gRPC socket whose HTTP API is handler.
func servePlans(t *testing.T, timeouts Timeouts, handler http.HandlerFunc) *http.Client {
	t.Chdir(t.TempDir()) // Nomad gives a relative path
	listener, err := net.Listen("unix", filepath.Join(".", "s"))
	require.NoError(t, err)
	server := New(Options{
		Logger: testutil.Logger(t), HTTP: handler, Limits: limit.NewHTTP(0, 0), Timeouts: timeouts,
		DefaultToken: func() string { return "default" },
	}, Settings{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close(0) })
	transport, err := NewTransport("unix://s", nil)
	require.NoError(t, err)
	return &http.Client{Transport: transport}
}

func TestThePlansRouteArrivesWhole(t *testing.T) {
	large := strings.Repeat("x", 5<<20) // over what a gRPC client takes in one message
	client := servePlans(t, Timeouts{}, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("proxy-id") {
		case "panic":
			panic("a fault")
		case "large":
			_, _ = io.WriteString(w, large)
		default:
			http.Error(w, r.URL.Path+" as "+r.Header.Get("X-Consul-Token"), http.StatusForbidden)
		}
	})
	get := func(target, token string) (string, error) {
		request, err := http.NewRequest(http.MethodGet, "http://agent"+target, nil)
		require.NoError(t, err)
		request.Header.Set("X-Consul-Token", token)
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return response.Status + " " + string(body), err
	}
	_, err := get(plan.Path+"?proxy-id=panic", "")
	require.ErrorContains(t, err, "internal error")
	_, err = get("/v1/kv/secret", "")
	require.ErrorContains(t, err, "serves only plans")
	for token, want := range map[string]string{"mine": "mine", "": "default"} {
		got, err := get(plan.Path, token)
		require.NoError(t, err)
		require.Equal(t, "403 Forbidden "+plan.Path+" as "+want+"\n", got)
	}
	got, err := get(plan.Path+"?proxy-id=large", "")
	require.NoError(t, err)
	require.True(t, got == "200 OK "+large)
}

func TestACallerThatStopsReadingIsDisconnected(t *testing.T) {
	ended := make(chan struct{})
	client := servePlans(t, Timeouts{Write: 500 * time.Millisecond}, func(w http.ResponseWriter, _ *http.Request) {
		defer close(ended)
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, pieceSize))
		}
	})
	response, err := client.Get("http://agent" + plan.Path)
	require.NoError(t, err)
	defer response.Body.Close()
	select {
	case <-ended:
	case <-time.After(testutil.Patience):
		t.Fatal("the handler is still writing")
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]address{
		"localhost:8502":      {network: "tcp", target: "localhost:8502"},
		"https://[::1]:8503/": {network: "tcp", target: "[::1]:8503", secure: true},
		"unix://alloc/s":      {network: "unix", target: "alloc/s"},
		"localhost":           {}, "ftp://a:1": {}, "unix://": {},
	} {
		got, err := parseAddress(text)
		require.Equal(t, want, got, text)
		require.Equal(t, want == address{}, err != nil, text)
	}
}
