//go:build clients

package clients

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/test/harness"
)

// The service "ours" has Muster's sidecar and "theirs" has Consul's. Each calls the other, and
// Traefik calls ours.
func TestProxyWorksWithConsulsProxyAndTraefik(t *testing.T) {
	t.Parallel()
	agent := startAgent(t, harness.Config{"default_intention_policy": "deny"})
	host := strings.TrimPrefix(agent.URL(), "http://")
	run := func(binary, service, upstream string, tags ...string) (url string) {
		app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, caller, _ := strings.Cut(r.Header.Get("X-Forwarded-Client-Cert"), ";URI=")
			w.Header().Set("Served", service+" "+caller[strings.LastIndex(caller, "/")+1:])
		}))
		t.Cleanup(app.Close)
		port := newPort()
		must(t, agent.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
			Name: service, Port: app.Listener.Addr().(*net.TCPAddr).Port, Tags: tags,
			Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{
				Port: newPort(), Check: &api.AgentServiceCheck{TTL: "1h", Status: api.HealthPassing},
				Proxy: &api.AgentServiceConnectProxyConfig{Upstreams: []api.Upstream{{DestinationName: upstream, LocalBindPort: port}}},
			}},
		}))
		start(t, t.TempDir(), binary, "connect", "proxy", "-http-addr", host, "-sidecar-for", service)
		return fmt.Sprint("http://127.0.0.1:", port)
	}
	fromOurs := run(harness.Binary(), "ours", "theirs", "traefik.enable=true", "traefik.consulcatalog.connect=true", "traefik.http.routers.ours.rule=PathPrefix(`/`)")
	fromTheirs, edge := run("consul", "theirs", "ours"), newAddress()
	start(t, t.TempDir(), "traefik",
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--entryPoints.web.address="+edge,
		"--providers.consulCatalog.endpoint.address="+host, "--providers.consulCatalog.exposedByDefault=false",
		"--providers.consulCatalog.connectAware=true", "--providers.consulCatalog.serviceName=edge",
		"--providers.consulCatalog.refreshInterval=1s")
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	expect := func(url, want string) {
		t.Helper()
		await(t, want, func() (string, error) {
			response, err := client.Get(url)
			if err != nil {
				return "refused", nil //nolint:nilerr // that is one of the answers
			}
			return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", response.Header.Get("Served"))), response.Body.Close()
		})
	}
	write := func(entry api.ConfigEntry) {
		_, _, err := agent.Client().ConfigEntries().Set(entry, nil)
		must(t, err)
	}

	agent.MustRun("intention", "create", "*", "*")
	expect(fromOurs, "200 theirs")
	expect(fromTheirs, "200 ours")
	agent.MustRun("intention", "delete", "*", "*")
	expect(fromOurs, "refused")
	expect(fromTheirs, "refused")

	// Consul's proxy offers h2 and then carries HTTP/1.1. Traefik speaks whichever is chosen.
	write(&api.ProxyConfigEntry{Kind: api.ProxyDefaults, Name: "global", Config: map[string]any{"protocol": "http"}})
	write(&api.ServiceIntentionsConfigEntry{Kind: api.ServiceIntentions, Name: "ours", Sources: []*api.SourceIntention{{
		Name: "*", Permissions: []*api.IntentionPermission{{Action: api.IntentionActionAllow, HTTP: &api.IntentionHTTPPermission{PathPrefix: "/open"}}},
	}}})
	agent.MustRun("intention", "create", "ours", "theirs")
	expect(fromOurs, "200 theirs")
	for caller, url := range map[string]string{"theirs": fromTheirs, "edge": "http://" + edge} {
		expect(url+"/open", "200 ours "+caller)
		expect(url+"/open/../admin", "403")
	}
}
