//go:build clients

package clients

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"

	"muster/test/harness"
)

// Traefik is a native service: it gets its own certificate, and dials the sidecar.
func TestTraefikReachesASidecarWhileAnIntentionAllows(t *testing.T) {
	t.Parallel()
	agent, address := startAgent(t, harness.Config{"default_intention_policy": "deny"}), newAddress()
	application, sidecarPort := startBackend(t, agent, "a", ""), newPort()
	must(t, agent.Client().Agent().ServiceRegister(&api.AgentServiceRegistration{
		ID: "a", Name: "web", Port: application.port,
		Tags: []string{"traefik.enable=true", "traefik.consulcatalog.connect=true", "traefik.http.routers.web.rule=PathPrefix(`/`)"},
		Connect: &api.AgentServiceConnect{SidecarService: &api.AgentServiceRegistration{Port: sidecarPort, Checks: api.AgentServiceChecks{
			{TCP: fmt.Sprint("127.0.0.1:", sidecarPort), Interval: "1s"}, {AliasService: "a"},
		}}},
	}))
	host := strings.TrimPrefix(agent.URL(), "http://")
	start(t, t.TempDir(), harness.Binary(), "connect", "proxy", "-http-addr", host, "-sidecar-for", "a")
	start(t, t.TempDir(), "traefik",
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address="+address, "--providers.providersThrottleDuration=100ms",
		"--providers.consulCatalog.endpoint.address="+host, "--providers.consulCatalog.exposedByDefault=false",
		"--providers.consulCatalog.connectAware=true", "--providers.consulCatalog.serviceName=edge",
		"--providers.consulCatalog.watch=true", "--providers.consulCatalog.refreshInterval=1h")
	root := "http://" + address
	awaitStatus := func(want string) {
		t.Helper()
		await(t, want, func() (string, error) {
			response, err := http.Get(root)
			if err != nil {
				return "", err
			}
			return fmt.Sprint(response.StatusCode), response.Body.Close()
		})
	}

	awaitStatus("502")
	agent.MustRun("intention", "create", "-allow", "edge", "web")
	awaitRouted(t, root, "a")
	application.sick.Store(true)
	awaitStatus("404")
	application.sick.Store(false)
	awaitRouted(t, root, "a")
	agent.MustRun("intention", "delete", "edge", "web")
	awaitStatus("502")
}
