//go:build browser

package browser

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// A front is a reverse proxy before an agent, which denies /v1/kv/ and counts what passes.
type front struct {
	url               string
	sockets, blocking atomic.Int32
}

func newFront(t *testing.T, a *harness.Agent, passUpgrades bool) *front {
	target, err := url.Parse(a.URL())
	require.NoError(t, err)
	f, proxy := &front{}, httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/kv/") {
			http.Error(w, "The proxy hides keys.", http.StatusForbidden)
			return
		}
		if !passUpgrades {
			r.Header.Del("Upgrade")
			r.Header.Del("Connection")
		}
		if r.Header.Get("Upgrade") != "" {
			f.sockets.Add(1)
			defer f.sockets.Add(-1)
		}
		if r.URL.Query().Has("index") && r.Header.Get("X-Muster-Socket") == "" {
			f.blocking.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

// No page may hold one of the browser's six HTTP connections, with sockets or without them.
func TestTenWindowsDelayNeitherAnUpdateNorASave(t *testing.T) {
	a := harness.StartServer(t, quick)
	register(t, a, "web", "web", 80, api.HealthPassing, "fine")
	passing, stripping := newFront(t, a, true), newFront(t, a, false)
	first := newTab(t, a)
	var windows []*tab
	for i := range 11 {
		b := first
		if i > 0 {
			b = first.another()
		}
		b.root = passing.url
		if i == 10 {
			b.root = stripping.url
		}
		b.do("shrink the window, which is cheaper to paint", chromedp.EmulateViewport(narrow, 400))
		b.open("/ui/dc1/services") // it is drawn only when something changes, so open windows cost little
		b.sees("2 services")
		windows = append(windows, b)
	}
	first.finds("document.visibilityState", "visible")
	awaitThat(t, "each of ten windows has one socket", func() bool { return passing.sockets.Load() == 10 })

	fail := func() { require.NoError(t, a.Client().Agent().UpdateTTL("web", "out of memory", api.HealthCritical)) }
	windows[9].timeUntil("an update shows in the tenth window", fail, "1 critical")
	for _, b := range windows {
		b.sees("1 critical")
	}
	windows[9].open("/ui/dc1/services/web?node=server1&id=web")
	windows[9].finds("location.search.includes('server1')", "false")
	windows[9].sees("out of memory")
	windows[9].timeUntil("a save is done", func() { windows[9].confirm("Drain") }, "Service Maintenance Mode")
	require.Zero(t, passing.blocking.Load())
	require.Zero(t, stripping.blocking.Load())

	// An open socket is no way round the proxy's rules.
	first.click("Key/value")
	first.sees("The proxy hides keys.")
}

// A paused process keeps its connections open, so only the page's own clock can tell.
func TestAFrozenAgentAndFrozenServersShow(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1, 1, harness.Config{"ui": true})
	server, client := c.Servers[0], c.Clients[0]
	b := newTab(t, client)
	b.open("/ui/")
	b.sees("dc1 is healthy", "None failing", "Connected")

	b.timeUntil("a frozen agent shows", client.Pause, "Disconnected")
	b.sees("does not answer. What you see was current", "Unknown", "!healthy", "!None failing", "!Connected")
	client.Resume()
	b.sees("dc1 is healthy", "!Disconnected")

	b.timeUntil("frozen servers show", server.Pause, "No server answers")
	b.sees("Unknown", "!is healthy", "!None failing")
	server.Resume()
	b.sees("None failing", "Connected")
}
