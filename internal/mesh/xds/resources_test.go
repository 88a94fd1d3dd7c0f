package xds

import (
	"testing"

	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	"github.com/stretchr/testify/require"

	"muster/internal/mesh/plan"
)

var toDB = plan.Definition{Upstreams: []plan.Upstream{{Name: "db"}}}

func localitiesOf(t *testing.T, p *plan.Plan) map[uint32]int {
	var assignment endpoint.ClusterLoadAssignment
	require.NoError(t, build(p, []string{"db"}).get(endpointsType, "c#0").UnmarshalTo(&assignment))
	require.NoError(t, assignment.ValidateAll())
	sizes := map[uint32]int{}
	for _, locality := range assignment.Endpoints {
		sizes[locality.LoadBalancingWeight.Value] = len(locality.LbEndpoints)
	}
	return sizes
}

func TestEndpointsKeepTheirWeights(t *testing.T) {
	p := planTo(toDB, "c")
	p.Endpoints = map[string][]plan.Endpoint{"e": {
		{Address: "10.0.0.1:1", Weight: 1}, {Address: "10.0.0.1:1", Weight: 1}, {Address: "db.example:1", Weight: 1},
		{Address: "[::1]:2", Weight: 5}, {Address: "10.0.0.3:1", Weight: 5},
	}}
	require.Equal(t, map[uint32]int{1: 1, 10: 2}, localitiesOf(t, p))
	p.Clusters["c"].Balancer.Policy = "maglev"
	require.Equal(t, map[uint32]int{11: 3}, localitiesOf(t, p))

	p.Clusters["c"].Targets[0].TLS.Identities = nil
	require.Empty(t, localitiesOf(t, p), "a server that cannot be verified")
}

func TestWhatGRPCCannotDoGetsAWarning(t *testing.T) {
	require.Empty(t, build(planTo(toDB, "c"), []string{"db"}).clientWarnings)
	for want, change := range map[string]func(*plan.Route, *plan.Cluster){
		"cannot rewrite":       func(r *plan.Route, _ *plan.Cluster) { r.PrefixRewrite = "/" },
		"keep their headers":   func(r *plan.Route, _ *plan.Cluster) { r.Splits[0].ResponseHeaders = []plan.HeaderChange{{}} },
		"for retrying":         func(r *plan.Route, _ *plan.Cluster) { r.Retry.On = []string{"5xx", "unavailable"} },
		"idle timeout":         func(r *plan.Route, _ *plan.Cluster) { r.IdleTimeout = 1 },
		"not hashed by cookie": func(_ *plan.Route, c *plan.Cluster) { c.Balancer.Hash = []plan.HashSource{{Field: "cookie"}} },
		"passive health check": func(_ *plan.Route, c *plan.Cluster) { c.PassiveCheck.MaxFailures = 1 },
		"of the limits":        func(_ *plan.Route, c *plan.Cluster) { c.Limits.MaxConnections = 1 },
	} {
		p := planTo(toDB, "c")
		change(&p.Listeners["upstream:db"].Handlers[0].Hosts[0].Routes[0], p.Clusters["c"])
		warned := build(p, []string{"db"}).clientWarnings
		require.Len(t, warned, 1)
		require.Contains(t, warned[0], want)
	}
}

func TestARouteThatNoCallCanMatchIsLeftOut(t *testing.T) {
	require.Nil(t, requestMatch(plan.RequestMatch{Methods: []string{"GET"}}))
	require.Nil(t, requestMatch(plan.RequestMatch{Query: []plan.FieldMatch{{Name: "debug"}}}))
	require.NotNil(t, requestMatch(plan.RequestMatch{Methods: []string{"GET", "POST"}}))
}
