package op

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/explain"
	"muster/internal/model"
	"muster/internal/state"
)

// A testMesh denies by default. Its subsets' filters are the IDs of sidecars.
type testMesh struct {
	testing.TB
	*state.Direct
}

func newTestMesh(t testing.TB) testMesh {
	SelectInstances = func(id, _ string, instances []model.Instance) ([]model.Instance, error) {
		return slices.DeleteFunc(slices.Clone(instances), func(i model.Instance) bool { return !strings.Contains(id, i.Service.ID) }), nil
	}
	m := testMesh{t, &state.Direct{Store: state.NewStore()}}
	_, err := state.RaiseLevel.Submit(t.Context(), m.Direct, 2)
	require.NoError(t, err)
	m.setDefault(entry.Deny)
	return m
}

func (m testMesh) setDefault(policy string) {
	_, err := state.SetIntentionDefault.Submit(m.Context(), m.Direct, policy)
	require.NoError(m, err)
}

func (m testMesh) write(texts ...string) {
	for _, text := range texts {
		e, err := entry.Parse(text)
		require.NoError(m, err)
		record, err := entry.NewRecord(e)
		require.NoError(m, err)
		_, err = state.SetEntry.Submit(m.Context(), m.Direct, state.EntryWrite{Record: *record})
		require.NoError(m, err)
	}
}

func (m testMesh) register(service *model.Service, status model.Status) {
	_, err := state.Register.Submit(m.Context(), m.Direct, state.Registration{
		Node: model.Node{Name: "node-" + service.ID}, Service: service,
		Checks: []*model.Check{{ID: "up", Name: "up", ServiceID: service.ID, Status: status}},
	})
	require.NoError(m, err)
}

func (m testMesh) proxy(id, service string, status model.Status, config model.ProxyConfig) {
	config.DestinationServiceName = service
	proxy := &model.Service{ID: id, Name: service + "-sidecar-proxy", Kind: model.KindConnectProxy, Port: 21000}
	proxy.SetMesh(&config, nil)
	m.register(proxy, status)
}

func (m testMesh) sidecar(service string, status model.Status, upstreams ...string) {
	var config model.ProxyConfig
	for at, name := range upstreams {
		config.Upstreams = append(config.Upstreams, model.Upstream{DestinationName: name, LocalBindPort: 9000 + at})
	}
	m.proxy(service+"-proxy", service, status, config)
}

func (m testMesh) topology(rights *acl.Rights, q TopologyRequest) (explain.Topology, bool) {
	q.Datacenter = "dc1"
	answer, err := ServiceTopology.Untyped.Answer(m.Store.Snapshot(), rights, q, 0)
	require.NoError(m, err)
	return answer.Reply.(explain.Topology), answer.Filtered
}

func (m testMesh) of(service string) explain.Topology {
	topology, _ := m.topology(acl.Unrestricted, TopologyRequest{Service: service})
	return topology
}

func (m testMesh) expect(edges []explain.Edge, want ...string) {
	m.Helper()
	var got []string
	for _, e := range edges {
		text := fmt.Sprintf("%s > %s %s", strings.TrimPrefix(e.SourcePeer+"/"+e.Source, "/"), e.Destination, e.Outcome)
		if e.Upstream != e.Destination {
			text += " as " + e.Upstream
		}
		if e.FailoverTo != "" {
			text += " at " + e.FailoverTo
		}
		got = append(got, text)
	}
	require.Equal(m, want, got, "%+v", edges)
}

func allow(destination string, sources ...string) string {
	text := fmt.Sprintf(`Kind = "service-intentions", Name = %q, Sources = [`, destination)
	for _, source := range sources {
		name, action, _ := strings.Cut(source, ":")
		text += fmt.Sprintf(`{ Name = %q, Action = %q },`, name, cmp.Or(action, entry.Allow))
	}
	return text + "]"
}

const allHTTP = `Kind = "proxy-defaults", Name = "global", Config { protocol = "http" }`

func TestTopologyJudgesEachEdgeAndPutsTheWorstFirst(t *testing.T) {
	m := newTestMesh(t)
	m.sidecar("api", model.Passing, "db", "cache", "gone")
	m.sidecar("db", model.Passing)
	m.sidecar("cache", model.Critical)
	for _, caller := range []string{"web", "batch", "admin", "stranger", "locked"} {
		m.sidecar(caller, model.Passing, "api")
	}
	m.sidecar("stopped", model.Critical, "api")
	m.write(allHTTP, allow("*", "api"), `Kind = "service-intentions", Name = "api", Sources = [
		{ Name = "web", Action = "allow" }, { Name = "stopped", Action = "allow" }, { Name = "batch", Action = "deny" },
		{ Name = "idle", Action = "allow" }, { Name = "shop", Peer = "west", Action = "allow" },
		{ Name = "admin", Permissions = [{ Action = "allow", HTTP { PathPrefix = "/admin" } }] },
		{ Name = "locked", Permissions = [{ Action = "deny", HTTP { PathPrefix = "/" } }] }]`)
	api := m.of("api")
	m.expect(api.Callers, "batch > api denied", "locked > api denied", "stranger > api denied",
		"west/shop > api broken", "stopped > api broken", "admin > api per-request", "web > api allowed")
	m.expect(api.Callees, "api > cache no-instance", "api > gone no-instance", "api > db allowed")
	require.Equal(t, "There is no established peering named west", api.Callers[3].Reason)

	m.setDefault(entry.Allow)
	m.expect(m.of("stranger").Callees, "stranger > api allowed")
	strict, _ := m.topology(acl.Unrestricted, TopologyRequest{Service: "stranger", LocalDefault: entry.Deny})
	m.expect(strict.Callees, "stranger > api denied")
}

func TestTopologyFollowsRoutesSubsetsAndFailover(t *testing.T) {
	m := newTestMesh(t)
	m.sidecar("web", model.Passing, "api", "far")
	m.sidecar("admin", model.Passing)
	m.sidecar("spare", model.Passing)
	m.proxy("v1", "api", model.Passing, model.ProxyConfig{})
	m.proxy("v2", "api", model.Critical, model.ProxyConfig{})
	subsets := `Kind = "service-resolver", Name = "api", Subsets { v1 { Filter = "Service.ID == v1" }, v2 { Filter = "Service.ID == v2" } }`
	m.write(allHTTP, allow("api", "web"), allow("spare", "web"), subsets,
		`Kind = "service-splitter", Name = "api", Splits = [{ Weight = 90, ServiceSubset = "v1" }, { Weight = 10, ServiceSubset = "v2" }]`,
		`Kind = "service-router", Name = "api", Routes = [{ Match { HTTP { PathPrefix = "/admin" } }, Destination { Service = "admin" } }]`,
		`Kind = "service-resolver", Name = "far", Failover { "*" { Datacenters = ["dc2"] } }`, allow("far", "web"))
	m.expect(m.of("web").Callees, "web > admin denied as api", "web > api no-instance", "web > far unknown at far in dc2")
	m.expect(m.of("admin").Callers, "web > admin denied as api")
	m.expect(m.of("spare").Callers)
	require.Equal(t, map[string]explain.TargetHealth{
		"v1.api.default.default.dc1": {Healthy: 1, Total: 1}, "v2.api.default.default.dc1": {Total: 1}, "admin.default.default.dc1": {Healthy: 1, Total: 1},
	}, m.of("api").Targets)

	m.write(subsets + `, Failover { v2 { Service = "spare" } }`)
	m.expect(m.of("api").Callers, "web > api allowed at spare")
	m.expect(m.of("spare").Callers, "web > api allowed at spare")
}

func TestTopologyGivesATransparentProxyTheEdgesThatIntentionsName(t *testing.T) {
	m := newTestMesh(t)
	for _, name := range []string{"web", "db", "vault", "other"} {
		m.sidecar(name, model.Passing)
	}
	m.expect(m.of("web").Callees)
	m.write(`Kind = "service-defaults", Name = "web", Mode = "transparent"`, allow("db", "*"), allow("vault", "web:deny"), allow("gone", "web"))
	m.expect(m.of("web").Callees, "web > vault denied", "web > gone no-instance", "web > db allowed")
	m.expect(m.of("db").Callers, "web > db allowed")
	m.expect(m.of("other").Callers)
	m.setDefault(entry.Allow)
	m.expect(m.of("other").Callers, "web > other allowed")
}

func TestTopologyHasGateways(t *testing.T) {
	m := newTestMesh(t)
	m.sidecar("web", model.Passing, "billing")
	m.register(&model.Service{ID: "billing", Name: "billing"}, model.Critical)
	m.register(&model.Service{ID: "edge", Name: "edge", Kind: model.KindIngressGateway}, model.Passing)
	m.register(&model.Service{ID: "exit", Name: "exit", Kind: model.KindTerminatingGateway}, model.Passing)
	m.write(allHTTP, allow("billing", "web"), allow("web", "front"),
		`Kind = "ingress-gateway", Name = "edge", Listeners = [{ Port = 80, Protocol = "http", Services = [{ Name = "*" }] }]`,
		`Kind = "api-gateway", Name = "front", Listeners = [{ Name = "http", Port = 81, Protocol = "http" }]`,
		`Kind = "http-route", Name = "shop", Parents = [{ Name = "front" }], Rules = [{ Services = [{ Name = "web" }] }]`,
		`Kind = "terminating-gateway", Name = "exit", Services = [{ Name = "billing" }]`)
	m.expect(m.of("web").Callers, "edge > web denied", "front > web broken")
	m.expect(m.of("edge").Callees, "edge > web denied")
	m.expect(m.of("billing").Callers, "web > billing no-instance")
	m.expect(m.of("exit").Callees, "exit > billing no-instance")
	m.register(&model.Service{ID: "billing", Name: "billing"}, model.Passing)
	m.expect(m.of("billing").Callers, "web > billing allowed")

	answer, err := SummarizeGateways.Untyped.Answer(m.Store.Snapshot(), granting("service:e*:read service:web:read node:*:read"), None{}, 0)
	require.NoError(t, err)
	require.True(t, answer.Filtered)
	require.Equal(t, []GatewaySummary{
		{Name: "edge", Kind: "ingress-gateway", Instances: model.Tally{Passing: 1}, HasEntry: true, Services: []string{"web"}},
		{Name: "exit", Kind: "terminating-gateway", Instances: model.Tally{Passing: 1}, HasEntry: true},
	}, answer.Reply)
}

func TestTopologyShowsOnlyWhatTheCallerMayRead(t *testing.T) {
	m := newTestMesh(t)
	m.sidecar("api", model.Passing, "db")
	m.sidecar("db", model.Critical)
	m.sidecar("web", model.Passing, "api")
	m.sidecar("secret", model.Passing, "api")
	m.write(allow("api", "*"), allow("db", "api:deny"))

	api, filtered := m.topology(granting("service:api*:read service:web*:read node:*:read"), TopologyRequest{Service: "api"})
	require.True(t, filtered)
	m.expect(api.Callers, "web > api allowed")
	m.expect(api.Callees, "api > db unknown")
	require.NotContains(t, fmt.Sprint(api), "secret")

	// Instances that are hidden are not missing.
	web, _ := m.topology(granting("service:*:read node:node-web-proxy:read"), TopologyRequest{Service: "web"})
	m.expect(web.Callees, "web > api unknown")
}

// BenchmarkTopology reads a service with 200 callers, in a mesh of 10,000 sidecars.
func BenchmarkTopology(b *testing.B) {
	m := newTestMesh(b)
	var callers []string
	for i := range 1000 {
		name, upstream := fmt.Sprint("service-", i), "service-0"
		if i >= 1 && i <= 200 {
			callers, upstream = append(callers, name), "api"
		}
		for instance := range 10 {
			upstreams := []model.Upstream{{DestinationName: upstream, LocalBindPort: 9000}}
			m.proxy(fmt.Sprint(name, "-", instance), name, model.Passing, model.ProxyConfig{Upstreams: upstreams})
		}
	}
	m.sidecar("api", model.Passing)
	m.write(allHTTP, allow("api", callers...))
	for b.Loop() {
		require.Len(b, m.of("api").Callers, 200)
	}
}
