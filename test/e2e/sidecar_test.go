package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

func awaitRecord(t *testing.T, a *harness.Agent, name string, kind uint16, want string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		reply, err := a.Lookup(name, kind)
		if err == nil && (len(reply.Answer) != 1 || !strings.HasSuffix(reply.Answer[0].String(), want)) {
			err = fmt.Errorf("%s: got %v, want %s", name, reply.Answer, want)
		}
		return err
	})
}

func sendAs(t *testing.T, a *harness.Agent, token, request, body, pattern string) {
	t.Helper()
	require.Regexp(t, "^"+pattern, askAs(a, token, request, body), request)
}

// A sidecar, from its registration to its removal, as each kind of reader sees it.
func TestASidecarIsFoundEverywhere(t *testing.T) {
	t.Parallel()
	port := testutil.ReservePorts(t)
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	must(t, err)
	defer listener.Close()
	c := closedCluster(t, 1, 1, withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken, "dns": rootToken}),
		harness.Config{"ports": harness.Config{"sidecar_min_port": port, "sidecar_max_port": port}}).Start()
	a := c.Clients[0]
	file := filepath.Join(t.TempDir(), "web.hcl")
	must(t, os.WriteFile(file, []byte(`service { name = "web", port = 8080, tags = ["v1"], connect { sidecar_service {} } }`), 0o600))
	a.MustRun("services", "register", file)

	const found = `200 \[\{"Node":.*"Kind":"connect-proxy","ID":"web-sidecar-proxy".*"consul-virtual":\{"Address":"240.0.0.1"`
	awaitAs(t, a, rootToken, "GET /v1/health/connect/web?passing&tag=v1&filter=Service.Proxy.LocalServicePort==8080", found)
	expectAs(t, a, rootToken, "GET /v1/catalog/connect/web", `200 .*"DestinationServiceID":"web"`)
	awaitRecord(t, a, "web.connect.consul", dns.TypeSRV, fmt.Sprintf("%d %s.node.dc1.consul.", port, a.Name()))
	awaitRecord(t, a, "web.virtual.consul", dns.TypeA, "240.0.0.1")
	expectRun(t, a, 0, `"ID": "web-sidecar-proxy"`, "watch", "-type=agent_service", "-service-id=web-sidecar-proxy", "-stale")
	awaitRun(t, a, `"ServiceURI": "spiffe://.*/svc/web"`, "watch", "-type=connect_leaf", "-service=web")
	awaitAs(t, c.Servers[0], rootToken, "GET /v1/agent/metrics", `200 .*connect_instances","Value":1,"Labels":\{[^}]*"kind":"connect-proxy"`)

	sendAs(t, a, rootToken, "POST /v1/query", `{"Name": "mesh", "Service": {"Service": "web", "Connect": true}}`, "200")
	sendAs(t, a, rootToken, "POST /v1/query", `{"Name": "plain", "Service": {"Service": "web"}}`, "200")
	expectAs(t, a, rootToken, "GET /v1/query/mesh/execute", `200 .*"ID":"web-sidecar-proxy"`)
	expectAs(t, a, rootToken, "GET /v1/query/plain/execute?connect", `200 .*"ID":"web-sidecar-proxy"`)
	expectAs(t, a, rootToken, "GET /v1/query/plain/execute", `200 .*"ID":"web",`)

	a.MustRun("maint", "-enable", "-service", "web")
	awaitAs(t, a, rootToken, "GET /v1/health/connect/web?passing", `200 \[\]`)
	a.MustRun("maint", "-disable", "-service", "web")

	defaultsReachTheRegistration(t, a)
	meshReadsAndWritesNeedTheDestination(t, a)
	exposeLinksAGateway(t, a)

	a.Restart(renamedTo("renamed"))
	awaitRecord(t, a, "web.connect.consul", dns.TypeSRV, fmt.Sprintf("%d renamed.node.dc1.consul.", port))
	a.MustRun("services", "deregister", file)
	awaitAs(t, a, rootToken, "GET /v1/health/connect/web", `200 \[\]`)
}

func defaultsReachTheRegistration(t *testing.T, a *harness.Agent) {
	before, _, err := a.Client().Agent().Service("web-sidecar-proxy", nil)
	must(t, err)
	_, meta, err := a.Client().Health().Connect("web", "", false, &api.QueryOptions{MergeCentralConfig: true})
	must(t, err)
	blocked := make(chan error, 2)
	for _, path := range []string{
		"agent/service/web-sidecar-proxy?hash=" + before.ContentHash,
		fmt.Sprint("health/connect/web?merge-central-config&filter=Service.Proxy.Mode==transparent&index=", meta.LastIndex),
	} {
		go func() { blocked <- answersAs(a, rootToken, "GET /v1/"+path, `200 .*"Mode":"transparent"`) }()
	}
	sendAs(t, a, rootToken, "PUT /v1/config", `{"Kind": "service-defaults", "Name": "web", "Mode": "transparent"}`, "200")
	must(t, <-blocked)
	must(t, <-blocked)
	expectAs(t, a, rootToken, "GET /v1/catalog/node-services/"+a.Name()+"?merge-central-config", `200 .*"Mode":"transparent"`)
	expectAs(t, a, rootToken, "GET /v1/health/connect/web?filter=Service.Proxy.Mode==transparent", `200 \[\]`)
}

func meshReadsAndWritesNeedTheDestination(t *testing.T, a *harness.Agent) {
	token := grant(t, a, `node_prefix "" { policy = "write" } service "web-sidecar-proxy" { policy = "write" }`).SecretID
	const proxy = `{"Kind": "connect-proxy", "ID": "p", "Service": "web-sidecar-proxy", "Port": 1, "Proxy": {"DestinationServiceName": "web"}}`
	const denied = `40[39] .*service:write.* on \\?"web\\?"`
	sendAs(t, a, token, "PUT /v1/agent/service/register", proxy, denied)
	sendAs(t, a, token, "PUT /v1/catalog/register", `{"Node": "x", "Address": "127.0.0.1", "Service": `+proxy+`}`, denied)
	sendAs(t, a, token, "PUT /v1/txn", `[{"Service": {"Verb": "set", "Node": "`+a.Name()+`", "Service": `+proxy+`}}]`, denied)
	sendAs(t, a, token, "PUT /v1/internal/service-virtual-ip", `{"Service": "web", "ManualVIPs": ["10.0.0.1"]}`, "403")
	for _, path := range []string{"health/connect/web", "catalog/connect/web", "health/service/web-sidecar-proxy?merge-central-config"} {
		expectAs(t, a, token, "GET /v1/"+path, `200 \[\]`)
	}
	expectAs(t, a, token, "GET /v1/query/mesh/execute", `200 .*"Nodes":\[\]`)
	expectAs(t, a, token, "GET /v1/agent/service/web-sidecar-proxy", `200 .*"Mode":"transparent"`)
}

func exposeLinksAGateway(t *testing.T, a *harness.Agent) {
	a.MustRun("services", "register", "-name=edge", "-kind=ingress-gateway", "-address=127.0.0.9")
	expose := []string{"connect", "expose", "-ingress-gateway=edge", "-service=web", "-port=8888"}
	expectRun(t, a, 0, `Successfully updated.*\nSuccessfully set up intention for "edge" -> "web"`, expose...)
	expectRun(t, a, 0, `already exposed.*\nIntention already exists`, expose...)
	expectRun(t, a, 1, `has the protocol tcp, not http`, append(expose, "-protocol=http")...)
	expectRun(t, a, 0, "Allowed", "intention", "check", "edge", "web")
	awaitRecord(t, a, "web.ingress.consul", dns.TypeA, "127.0.0.9")
	expectAs(t, a, rootToken, "GET /v1/catalog/gateway-services/edge", `200 .*"Service":\{"Name":"web"\}.*"Port":8888`)
	expectAs(t, a, "", "GET /v1/catalog/gateway-services/edge", "403")
	expectAs(t, a, "", "GET /v1/health/ingress/web", `200 \[\]`)
}

// putMeshServices fills the tables of proxies, gateways and virtual IPs.
func putMeshServices(t *testing.T, a *harness.Agent) {
	catalog := a.Client().Catalog()
	for _, id := range []string{"kept", "removed"} {
		for _, service := range []*api.AgentService{
			{Kind: api.ServiceKindConnectProxy, ID: id + "-proxy", Service: "proxy", Port: 1, Proxy: &api.AgentServiceConnectProxyConfig{DestinationServiceName: "meshed"}},
			{Kind: api.ServiceKindMeshGateway, ID: id + "-gateway", Service: "gateway", Port: 2},
		} {
			must(t, errorOf(catalog.Register(&api.CatalogRegistration{Node: "mesh-" + id, Address: "127.0.0.1", Service: service}, nil)))
		}
	}
	must(t, errorOf(catalog.Deregister(&api.CatalogDeregistration{Node: "mesh-removed"}, nil)))
	result, _, err := a.Client().Internal().AssignServiceVirtualIP(t.Context(), "meshed", []string{"10.96.0.1"}, nil)
	must(t, err)
	require.True(t, result.ServiceFound)
}
