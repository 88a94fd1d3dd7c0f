package xds

import (
	"fmt"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	aggregate "github.com/envoyproxy/go-control-plane/envoy/extensions/clusters/aggregate/v3"
	leastrequest "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/least_request/v3"
	roundrobin "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/round_robin/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/mesh/plan"
)

// maxRingSize is the most that gRPC accepts.
const maxRingSize = 8 << 20

// addCluster adds a cluster for each tier of failover, and one under the plan's name that tries them in order.
func (r *resources) addCluster(name string, from *plan.Cluster) {
	if r.byType[clusterType][name] != nil {
		return
	}
	if from.Limits.MaxConnections > 0 || from.Limits.MaxPendingRequests > 0 {
		r.clientWarnings.addf("of the limits on %s, gRPC applies only MaxConcurrentRequests", from.Service)
	}
	if from.PassiveCheck.MaxFailures > 0 {
		// gRPC would count every status but OK as a failure, such as NOT_FOUND.
		r.clientWarnings.addf("the passive health check of %s has no effect: gRPC has none like it", from.Service)
	}
	tiers := &aggregate.ClusterConfig{}
	targets := from.Targets
	if len(targets) == 0 { // gRPC refuses a cluster with no tier
		targets = []plan.Target{{}}
	}
	for at, target := range targets {
		tier := fmt.Sprintf("%s#%d", name, at)
		tiers.Clusters = append(tiers.Clusters, tier)
		r.addTier(tier, from, target)
	}
	r.tiers[name] = tiers.Clusters
	whole := balanced(name, from.Balancer)
	whole.ClusterDiscoveryType = &cluster.Cluster_ClusterType{ClusterType: &cluster.Cluster_CustomClusterType{
		Name: "envoy.clusters.aggregate", TypedConfig: pack(tiers),
	}}
	r.byType[clusterType][name] = pack(whole)
}

func (r *resources) addTier(name string, from *plan.Cluster, target plan.Target) {
	out := balanced(name, from.Balancer)
	out.ClusterDiscoveryType = &cluster.Cluster_Type{Type: cluster.Cluster_EDS}
	out.EdsClusterConfig = &cluster.Cluster_EdsClusterConfig{
		EdsConfig: &core.ConfigSource{ConfigSourceSpecifier: &core.ConfigSource_Ads{Ads: &core.AggregatedConfigSource{}}},
	}
	if most := from.Limits.MaxConcurrentRequests; most > 0 {
		out.CircuitBreakers = &cluster.CircuitBreakers{Thresholds: []*cluster.CircuitBreakers_Thresholds{{MaxRequests: wrapperspb.UInt32(uint32(most))}}}
	}
	// Given no identity to look for, gRPC would accept any server. Such a tier gets no endpoints.
	var endpoints []plan.Endpoint
	if target.TLS != nil && len(target.TLS.Identities) > 0 {
		out.TransportSocket, endpoints = clientTLS(target.TLS), r.plan.Endpoints[target.Endpoints]
		if narrows(target.TLS.Options) {
			r.clientWarnings.addf("the mesh entry's outgoing TLS versions and ciphers have no effect: gRPC chooses its own")
		}
	}
	r.byType[clusterType][name] = pack(out)
	r.addEndpoints(name, target.Service, endpoints, out.LbPolicy == cluster.Cluster_RING_HASH)
}

// balanced returns a cluster with the nearest policy that gRPC has.
func balanced(name string, balancer plan.Balancer) *cluster.Cluster {
	out := &cluster.Cluster{Name: name}
	switch balancer.Policy {
	case "ring_hash", "maglev":
		ring := &cluster.Cluster_RingHashLbConfig{}
		if balancer.MinRingSize > 0 {
			ring.MinimumRingSize = wrapperspb.UInt64(min(balancer.MinRingSize, maxRingSize))
		}
		if balancer.MaxRingSize > 0 {
			ring.MaximumRingSize = wrapperspb.UInt64(min(balancer.MaxRingSize, maxRingSize))
		}
		out.LbPolicy, out.LbConfig = cluster.Cluster_RING_HASH, &cluster.Cluster_RingHashLbConfig_{RingHashLbConfig: ring}
	case "least_request":
		// A client takes the first policy that it has, and grpc-js lacks this one.
		least := &leastrequest.LeastRequest{ChoiceCount: wrapperspb.UInt32(uint32(max(balancer.ChoiceCount, 2)))}
		out.LoadBalancingPolicy = &cluster.LoadBalancingPolicy{Policies: []*cluster.LoadBalancingPolicy_Policy{
			{TypedExtensionConfig: &core.TypedExtensionConfig{Name: "least_request", TypedConfig: pack(least)}},
			{TypedExtensionConfig: &core.TypedExtensionConfig{Name: "round_robin", TypedConfig: pack(&roundrobin.RoundRobin{})}},
		}}
	}
	return out
}
