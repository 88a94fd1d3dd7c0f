package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// awaitLines waits until a file has a line for each of want, in order, that contains it.
func awaitLines(t *testing.T, path string, want ...string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		text, _ := os.ReadFile(path)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		for i := range want {
			if len(lines) != len(want) || !strings.Contains(lines[i], want[i]) {
				return fmt.Errorf("%s has %q, want %q", filepath.Base(path), lines, want)
			}
		}
		return nil
	})
}

func TestWatchesInConfiguration(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kept, dropped, hooked := filepath.Join(dir, "kept"), filepath.Join(dir, "dropped"), filepath.Join(dir, "hooked")
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_ = os.WriteFile(hooked, body, 0o600)
	}))
	defer hook.Close()
	events := harness.Config{"type": "event", "name": "deploy", "args": []string{"tee", "-a", kept}}
	a := harness.StartServer(t, harness.Config{"watches": []harness.Config{
		events, {"type": "key", "key": "mode", "handler": "cat >> " + dropped},
	}})
	awaitLines(t, kept, "[]")
	awaitLines(t, dropped, "null")
	a.MustRun("kv", "put", "mode", "one")
	a.MustRun("event", "-name", "deploy", "one")
	awaitLines(t, dropped, "null", `"b25l"`)
	awaitLines(t, kept, "[]", `"b25l"`)

	a.Configure(harness.Config{"watches": []harness.Config{
		{"type": "key", "key": "mode", "handler_type": "http", "http_handler_config": harness.Config{"path": hook.URL}}, events,
	}})
	a.MustRun("reload")
	awaitLines(t, hooked, `"b25l"`)
	a.MustRun("kv", "put", "mode", "two")
	a.MustRun("event", "-name", "deploy", "-node", "nobody", "missed")
	a.MustRun("event", "-name", "deploy", "two")
	awaitLines(t, hooked, `"dHdv"`)
	awaitLines(t, kept, "[]", `"b25l"`, `"dHdv"`)
	awaitLines(t, dropped, "null", `"b25l"`)
}

func TestWatchCommand(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t)
	if got := a.MustRun("watch", "-type", "nodes"); !strings.Contains(got, `"Node": "server1"`) {
		t.Errorf("printed %q", got)
	}
	for want, args := range map[string][]string{
		"exit status 3": {"watch", "-type", "nodes", "exit 3"},
		"400":           {"watch", "-type", "nodes", "-filter", "((", "cat"},
	} {
		if got := a.Run(args...); got.Code != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%q: %+v", args, got)
		}
	}

	cmd := a.Command("watch", "-type", "key", "-key", "mode", `printf '%s ' "$CONSUL_INDEX"; cat`)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer time.AfterFunc(2*testutil.Patience, func() { _ = cmd.Process.Kill() }).Stop()
	lines := bufio.NewScanner(stdout)
	if lines.Scan(); !strings.HasSuffix(lines.Text(), " null") {
		t.Fatalf("first got %q", lines.Text())
	}
	a.Restart()
	a.WaitHealthy(a.Name())
	a.MustRun("kv", "put", "mode", "one")
	pair, _, err := a.Client().KV().Get("mode", nil)
	must(t, err)
	if lines.Scan(); !strings.HasPrefix(lines.Text(), fmt.Sprint(pair.ModifyIndex, ` {"Key":"mode"`)) {
		t.Errorf("after the agent's restart got %q", lines.Text())
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
}

func TestExecRunsOnlyWhereEnabledAndWanted(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 1, 2)
	for _, client := range cluster.Clients {
		client.Configure(harness.Config{"disable_remote_exec": false})
	}
	cluster.Clients[1].Configure(harness.Config{"service": harness.Config{"name": "web"}})
	server := cluster.Start().Servers[0]

	cmd := server.Command("exec", "-wait", "3s", "-")
	cmd.Stdin = strings.NewReader("seq 30000; printf end")
	got := harness.Run(t, cmd)
	if got.Code != 0 || strings.Count(got.Stdout, "\n") != 2*30002+1 || !strings.HasSuffix(got.Stdout, "2 / 2 node(s) completed / acknowledged\n") {
		t.Errorf("exit %d with %q, ending %q", got.Code, got.Stderr, got.Stdout[max(0, len(got.Stdout)-200):])
	}

	// The program is silent for longer than the wait.
	got = server.Run("exec", "-wait", "3s", "-service", "^web$", "printf be; sleep 4; echo gun; exit 7")
	if got.Code != 2 || got.Stdout != "    client2: begun\n==> client2: finished with exit code 7\n1 / 1 node(s) completed / acknowledged\n" {
		t.Errorf("got %+v", got)
	}
	// The server has remote execution off.
	expectRun(t, server, 1, "No node answered", "exec", "-wait", "200ms", "-node", "^"+server.Name()+"$", "true")
	if left := server.MustRun("kv", "get", "-recurse", "_rexec"); left != "" {
		t.Errorf("left in the store: %s", left)
	}
	if events, _, err := server.Client().Event().List("", nil); err != nil || len(events) > 0 {
		t.Errorf("listed events: %v, %v", events, err)
	}
}
