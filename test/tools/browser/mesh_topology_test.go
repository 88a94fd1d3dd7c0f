//go:build browser

package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

var denyingMesh = harness.Config{"default_intention_policy": "deny"}

const httpEverywhere = `Kind = "proxy-defaults", Name = "global", Config { protocol = "http" }`

func writeEntries(t *testing.T, a *harness.Agent, texts ...string) {
	t.Helper()
	for _, text := range texts {
		command := a.Command("config", "write", "-")
		command.Stdin = strings.NewReader(text)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}

func putInCatalog(t *testing.T, a *harness.Agent, service *api.AgentService, status string) {
	t.Helper()
	_, err := a.Client().Catalog().Register(&api.CatalogRegistration{
		Node: "apps", Address: "127.0.0.1", Service: service,
		Check: &api.AgentCheck{CheckID: service.ID, Name: "Listening", ServiceID: service.ID, Status: status},
	}, nil)
	require.NoError(t, err)
}

// putSidecar registers the sidecar of a service that is written as NAME or NAME/VERSION.
func putSidecar(t *testing.T, a *harness.Agent, instance, status string, upstreams ...string) {
	t.Helper()
	name, version, _ := strings.Cut(instance, "/")
	proxy := &api.AgentServiceConnectProxyConfig{DestinationServiceName: name}
	for at, upstream := range upstreams {
		proxy.Upstreams = append(proxy.Upstreams, api.Upstream{DestinationName: upstream, LocalBindPort: 9000 + at})
	}
	putInCatalog(t, a, &api.AgentService{
		Kind: api.ServiceKindConnectProxy, Service: name + "-sidecar-proxy", ID: name + version + "-proxy", Port: 21000,
		Meta: map[string]string{"version": version}, Proxy: proxy,
	}, status)
}

// seesEdges waits until one side of the topology has just these cards, in order.
func (b *tab) seesEdges(side string, cards ...string) {
	b.t.Helper()
	b.finds(fmt.Sprintf(`[...document.querySelectorAll('.%s .edge')].map((e) => e.innerText.replace(/\s+/g, ' ').trim()).join('; ')`, side), strings.Join(cards, "; "))
}

func TestTopologyAndRouting(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t, quick, denyingMesh)
	putInCatalog(t, a, &api.AgentService{Service: "api", ID: "api"}, api.HealthPassing)
	putInCatalog(t, a, &api.AgentService{Service: "edge", ID: "edge", Kind: api.ServiceKindIngressGateway}, api.HealthPassing)
	putSidecar(t, a, "api/v1", api.HealthPassing, "db", "cache")
	putSidecar(t, a, "api/v2", api.HealthPassing)
	putSidecar(t, a, "db", api.HealthPassing)
	putSidecar(t, a, "cache", api.HealthCritical)
	for _, caller := range []string{"web", "batch", "admin"} {
		putSidecar(t, a, caller, api.HealthPassing, "api")
	}
	writeEntries(t, a, httpEverywhere,
		`Kind = "ingress-gateway", Name = "edge", Listeners = [{ Port = 80, Protocol = "http", Services = [{ Name = "api" }] }]`,
		`Kind = "service-intentions", Name = "*", Sources = [{ Name = "api", Action = "allow" }]`,
		`Kind = "service-intentions", Name = "api", Sources = [{ Name = "web", Action = "allow" }, { Name = "edge", Action = "allow" },
			{ Name = "admin", Permissions = [{ Action = "allow", HTTP { PathPrefix = "/admin" } }] }]`)
	b := newTab(t, a)

	b.open("/ui/dc1/services/api/topology")
	b.seesEdges("callers", "batch Denied", "admin Some requests", "edge Allowed · ingress gateway", "web Allowed")
	b.seesEdges("callees", "cache No healthy instance", "db Allowed")
	b.picture("topology")

	// The denied edge is explained, and allowed, by keyboard.
	b.eval("document.querySelector('.edge a').focus()")
	b.press(kb.Enter)
	b.sees("batch → api", "batch reaches api at 127.0.0.1:9000", "muster intention create batch api")
	b.picture("topology-denied")
	b.write("[name=Description]", "nightly"+kb.Enter)
	b.sees("Allowed. Matched intention: batch => api (allow)", "!Denied")
	a.MustRun("intention", "check", "batch", "api")
	a.MustRun("intention", "check", "web", "api")
	b.click("Close")
	putSidecar(t, a, "cache", api.HealthPassing)
	b.seesEdges("callees", "cache Allowed", "db Allowed")

	b.click("Routing")
	b.sees("No router, splitter or resolver applies", "2 of 2 healthy")
	writeEntries(t, a, `Kind = "service-resolver", Name = "api", Failover { v2 { Targets = [{ ServiceSubset = "v1" }, { Datacenter = "dc2" }] } }
		Subsets { v1 { Filter = "Service.Meta.version == v1" }, v2 { Filter = "Service.Meta.version == v2" } }`,
		`Kind = "service-splitter", Name = "api", Splits = [{ Weight = 90, ServiceSubset = "v1" }, { Weight = 10, ServiceSubset = "v2" }]`,
		`Kind = "service-router", Name = "api", Routes = [{
			Match { HTTP { PathPrefix = "/reports", Methods = ["GET"] } }, Destination { Service = "db", PrefixRewrite = "/" } }]`)
	putSidecar(t, a, "api/v2", api.HealthCritical)
	b.sees("Route 1 GET, path starts with /reports rewritten to / db 1 of 1 healthy", "90% api v1",
		"10% api v2 Service.Meta.version == v2 No healthy instance Failover 1 in use api v1", "Health not known here")
	b.picture("routing")
	b.open("/ui/dc1/services/web?tab=topology")
	b.seesEdges("callees", "db Denied · through api", "api Failing over · to api (subset v1)")
	b.open("/ui/dc1/routing-config/api")
	b.sees("Default route")

	b.open("/ui/dc1/gateways")
	writeEntries(t, a, `Kind = "terminating-gateway", Name = "exit", Services = [{ Name = "billing" }]`)
	b.sees("exit Terminating No instances billing terminating-gateway edge Ingress 1 passing api")
	b.picture("gateways")

	// Of 200 callers the denied come first, and a search finds the rest.
	for i := range 200 {
		putSidecar(t, a, fmt.Sprintf("caller-%03d", i), api.HealthPassing, "cache")
	}
	writeEntries(t, a, `Kind = "service-intentions", Name = "cache", Sources = [{ Name = "*", Action = "allow" }, { Name = "caller-150", Action = "deny" }]`)
	b.open("/ui/dc1/services/cache?tab=topology")
	b.finds("document.querySelector('.edge strong')?.innerText", "caller-150")
	t.Logf("the topology with 201 callers was drawn within %s ms", b.eval("Math.round(performance.now())"))
	b.sees("Called by 201", "Denied: 1 Allowed: 200")
	b.picture("topology-many")
	b.click("Show 100 more")
	b.sees("caller-100")
	b.search("caller-199")
	b.seesEdges("callers", "caller-199 Allowed")
}
