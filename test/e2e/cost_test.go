package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// exchange makes a request, and returns its status, its body's size and its body's start.
func exchange(a *harness.Agent, token, method, path string, body io.Reader) (status int, size int64, start string) {
	request, err := http.NewRequest(method, a.URL()+path, body)
	if err != nil {
		return 0, 0, err.Error()
	}
	request.Header.Set("X-Consul-Token", token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, 0, err.Error()
	}
	defer response.Body.Close()
	in := bufio.NewReader(response.Body)
	peeked, _ := in.Peek(300)
	start = string(peeked)
	if size, err = io.Copy(io.Discard, in); err != nil {
		return 0, size, err.Error()
	}
	return response.StatusCode, size, start
}

func expectExchange(t *testing.T, a *harness.Agent, method, path, body string, want int, text string) {
	t.Helper()
	if status, _, start := exchange(a, a.Token, method, path, strings.NewReader(body)); status != want || !strings.Contains(start, text) {
		t.Errorf("%s %.60s: got %d %q, want %d %q", method, path, status, start, want, text)
	}
}

func TestHTTPTimeouts(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.Config{"http_config": harness.Config{
		"read_timeout": "2s", "write_timeout": "2s", "read_header_timeout": "2s", "idle_timeout": "2s",
	}})
	start := func(text string) *bufio.Reader {
		conn := dialPort(t, "tcp", server.Ports.HTTP)
		_, err := io.WriteString(conn, text)
		must(t, err)
		return bufio.NewReader(conn)
	}
	for what, in := range map[string]*bufio.Reader{
		"half of the headers": start("GET /v1/status/leader HTTP/1.1\r\n"),
		"half of a body":      start("PUT /v1/kv/k HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\nv"),
		"no second request":   start("GET /v1/status/leader HTTP/1.1\r\nHost: localhost\r\n\r\n"),
	} {
		if _, err := io.Copy(io.Discard, in); err != nil {
			t.Errorf("after %s: %v", what, err)
		}
	}
	expectExchange(t, server, "GET", "/v1/kv/k?index=99999999999999&wait=3s", "", http.StatusNotFound, "")

	// The agent resets a connection that it has dropped, once more is sent on it.
	expectExchange(t, server, "PUT", "/v1/kv/large", strings.Repeat("v", 500_000), http.StatusOK, "true")
	unread := dialPort(t, "tcp", server.Ports.HTTP)
	testutil.Eventually(t, func() error {
		if _, err := io.WriteString(unread, "GET /v1/kv/large HTTP/1.1\r\nHost: localhost\r\n\r\n"); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the connection from %s is still open", unread.LocalAddr())
		}
		return nil
	})
}

func TestSnapshotDecode(t *testing.T) {
	t.Parallel()
	server, file := harness.StartServer(t), filepath.Join(t.TempDir(), "backup.snap")
	server.MustRun("kv", "put", "app/config", "hello")
	expectExchange(t, server, "PUT", "/v1/session/create", `{"Name": "holder"}`, http.StatusOK, "ID")
	awaitLeaf(t, server, "web", 0)
	must(t, errorOf2(server.Client().ConfigEntries().Set(&api.ServiceConfigEntry{Kind: api.ServiceDefaults, Name: "web"}, nil)))
	server.MustRun("snapshot", "save", file)
	found := map[string]string{}
	for line := range strings.Lines(server.MustRun("snapshot", "decode", file)) {
		var record struct {
			Type string
			Data struct {
				Name, Node string
				Value      []byte
			}
		}
		must(t, json.Unmarshal([]byte(line), &record))
		found[record.Type] = record.Data.Name + string(record.Data.Value) + "@" + record.Data.Node
	}
	if got, want := fmt.Sprint(found), fmt.Sprintf("map[ConfigEntry:web@ ConnectCA:Consul CA Root Cert@ KVS:hello@ Register:@%s Session:holder@%[1]s SnapshotHeader:@]", server.Name()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
