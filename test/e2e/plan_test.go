package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/plan/client"
	"muster/test/harness"
)

// A planReader reads one stream of updates.
type planReader struct {
	t       *testing.T
	stream  client.Stream
	current *plan.Plan
}

func readPlans(t *testing.T, a *harness.Agent, token string, request plan.Request) *planReader {
	ctx, cancel := context.WithTimeout(t.Context(), 2*testutil.Patience)
	t.Cleanup(cancel)
	r := &planReader{t: t}
	testutil.Eventually(t, func() (err error) {
		r.stream, err = client.HTTP(http.DefaultClient, a.URL(), func() (string, error) { return token, nil }, request)(ctx)
		return err
	})
	return r
}

// next returns the next update that changes something.
func (r *planReader) next() plan.Update {
	r.t.Helper()
	for {
		update, err := r.stream.Recv()
		require.NoError(r.t, err)
		if !update.Empty() {
			r.current = update.Apply(r.current)
			return update
		}
	}
}

func (r *planReader) await(done func(*plan.Plan) bool) {
	r.t.Helper()
	for r.current == nil || !done(r.current) {
		r.next()
	}
}

func TestPlansAndChainsFollowWhatConcernsThem(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 1, 1, withTokens(harness.Config{"agent": rootToken}))
	c.Servers[0].Configure(withTokens(harness.Config{"initial_management": rootToken}))
	c.Start()
	s := gatewaySite{c.Clients[0], t}
	agent := s.Client().Agent()
	register := func(name string, port int, upstreams ...api.Upstream) {
		require.NoError(t, agent.ServiceRegister(&api.AgentServiceRegistration{
			Kind: api.ServiceKindConnectProxy, ID: fmt.Sprint(name, port), Name: name + "-sidecar-proxy", Port: port,
			Proxy: &api.AgentServiceConnectProxyConfig{DestinationServiceName: name, DestinationServiceID: name, Upstreams: upstreams},
		}))
	}
	s.write(`Kind = "proxy-defaults" Name = "global" Config { protocol = "http" }`)
	register("web", 1, api.Upstream{DestinationName: "db", LocalBindPort: 9}, api.Upstream{DestinationName: "db", Datacenter: "absent", LocalBindPort: 10})
	register("db", 2)
	register("db", 3)
	register("canary", 4)
	awaitAs(t, s.Agent, rootToken, "GET /v1/health/connect/canary", `200 \[\{`)

	rules := `service "web" { policy = "write" } service_prefix "" { policy = "read" }`
	token := grant(t, s.Agent, rules)
	for query, want := range map[string]string{
		"":                            "400 Name the proxy",
		"proxy-id=none":               "404",
		"sidecar-for=db":              "400 .*more than one",
		"gateway=mesh-gateway":        "404 This agent has no mesh-gateway",
		"proxy-id=db2":                "403 .*service:write",
		`definition={"Service":"db"}`: "403",
		`definition={"Service":"web","Listen":"x"}`: "400 Invalid address",
	} {
		expectAs(t, s.Agent, token.SecretID, "GET "+plan.Path+"?"+query, want)
	}

	// A token that cannot read nodes gets no endpoints, and is told why. New rights apply at once.
	r := readPlans(t, s.Agent, token.SecretID, plan.Request{SidecarFor: "web"})
	require.True(t, r.next().Full)
	require.Empty(t, r.current.Endpoints["dc1//db"])
	require.Regexp(t, `absent: No path to datacenter.*node:read`, fmt.Sprint(r.current.Proxy.Warnings))
	require.Contains(t, r.current.Certificates["web"].KeyPEM, "PRIVATE KEY")
	setRules := func(rules string) {
		_, _, err := s.Client().ACL().PolicyUpdate(&api.ACLPolicy{ID: token.Policies[0].ID, Name: "web", Rules: rules}, nil)
		require.NoError(t, err)
	}
	setRules(rules + ` node_prefix "" { policy = "read" }`)
	r.await(func(p *plan.Plan) bool { return len(p.Endpoints["dc1//db"]) == 2 })

	// Another service's entries move neither the chain's index nor the plan, and an update holds only what changed.
	chainIndex := func() uint64 {
		_, meta, err := s.Client().DiscoveryChain().Get("db", nil, nil)
		require.NoError(t, err)
		return meta.LastIndex
	}
	before := chainIndex()
	s.write(`Kind = "service-resolver" Name = "canary" ConnectTimeout = "1s"`)
	s.intend("web", "db", "allow")
	require.Equal(t, before, chainIndex())
	require.NoError(t, agent.EnableServiceMaintenance("db3", ""))
	remaining := map[string][]plan.Endpoint{"dc1//db": {{Network: "tcp", Address: "127.0.0.1:2", Weight: 1}}}
	require.Equal(t, plan.Update{Endpoints: plan.Changes[[]plan.Endpoint]{Set: remaining}}, r.next())

	// A split comes together with its endpoints, so no request finds it empty.
	s.write(`Kind = "service-splitter" Name = "db" Splits = [{ Weight = 90 }, { Weight = 10, Service = "canary" }]`)
	r.await(func(p *plan.Plan) bool {
		return len(p.Listeners["upstream:127.0.0.1:9"].Handlers[0].Hosts[0].Routes[0].Splits) == 2
	})
	require.Len(t, r.current.Endpoints["dc1//canary"], 1)
	expectChainOfSplit(t, s)

	// A proxy that is deregistered, or whose servers were away, still hears of intentions.
	require.NoError(t, agent.ServiceDeregister("web1"))
	c.Servers[0].Restart()
	c.Servers[0].WaitLeader()
	testutil.Eventually(t, func() error {
		_, err := s.Client().Connect().IntentionUpsert(&api.Intention{SourceName: "db", DestinationName: "web", Action: "allow"}, nil)
		return err
	})
	r.await(func(p *plan.Plan) bool { return len(p.Policies["web"].Rules.Intentions) == 1 })

	setRules(`service_prefix "" { policy = "read" }`)
	var err error
	for err == nil {
		_, err = r.stream.Recv()
	}
	require.EqualError(t, err, "the agent ended the stream")
}

func expectChainOfSplit(t *testing.T, s gatewaySite) {
	chains := s.Client().DiscoveryChain()
	options := &api.DiscoveryChainOptions{EvaluateInDatacenter: "dc2", OverrideConnectTimeout: 7 * time.Second, OverrideMeshGateway: api.MeshGatewayConfig{Mode: "local"}}
	reply, _, err := chains.Get("db", options, nil)
	require.NoError(t, err)
	got := reply.Chain
	require.Equal(t, []*api.DiscoverySplit{
		{Weight: 90, NextNode: "resolver:db.default.default.dc2"}, {Weight: 10, NextNode: "resolver:canary.default.default.dc2"},
	}, got.Nodes[got.StartNode].Splits)
	require.Equal(t, []string{"canary.default.default.dc2", "db.default.default.dc2"}, slices.Sorted(maps.Keys(got.Targets)))
	require.Len(t, got.CustomizationHash, 8)
	roots, _, err := s.Client().Connect().CARoots(nil)
	require.NoError(t, err)
	name := "db.default.dc2.internal." + roots.TrustDomain
	require.Equal(t, &api.DiscoveryTarget{
		ID: "db.default.default.dc2", Service: "db", Namespace: "default", Datacenter: "dc2",
		MeshGateway: options.OverrideMeshGateway, ConnectTimeout: 7 * time.Second, SNI: name, Name: name,
	}, got.Targets["db.default.default.dc2"])

	expectAs(t, s.Agent, "", "GET /v1/discovery-chain/db", "403")
	require.Regexp(t, "^400 Invalid OverrideProtocol", askAs(s.Agent, rootToken, "POST /v1/discovery-chain/db", `{"OverrideProtocol": "smtp"}`))
	loop := `{"Kind": "service-splitter", "Name": "canary", "Splits": [{"Weight": 100, "Service": "db"}]}`
	require.Regexp(t, "^400 .*canary -> db -> canary", askAs(s.Agent, rootToken, "PUT /v1/config", loop))
}
