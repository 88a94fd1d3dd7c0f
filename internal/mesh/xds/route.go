package xds

import (
	"slices"
	"strings"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/mesh/plan"
)

// route translates one route of an upstream, and adds its clusters. It returns nil for one that no call can match.
func (r *resources) route(upstream string, from plan.Route) *route.Route {
	match := requestMatch(from.Match)
	if match == nil {
		return nil
	}
	if len(from.Splits) == 0 { // gRPC fails the call with UNAVAILABLE
		return &route.Route{Match: match, Action: &route.Route_DirectResponse{DirectResponse: &route.DirectResponseAction{Status: 503}}}
	}
	if from.PrefixRewrite != "" || from.HostRewrite != "" {
		r.clientWarnings.addf("calls to %s keep their path and host: gRPC cannot rewrite them", upstream)
	}
	if from.IdleTimeout > 0 {
		r.clientWarnings.addf("the idle timeout of calls to %s has no effect: gRPC has none", upstream)
	}
	splits := &route.WeightedCluster{}
	action := &route.RouteAction{
		ClusterSpecifier: &route.RouteAction_WeightedClusters{WeightedClusters: splits},
		RetryPolicy:      r.retryPolicy(upstream, from.Retry),
	}
	if from.Timeout > 0 {
		action.MaxStreamDuration = &route.RouteAction_MaxStreamDuration{MaxStreamDuration: durationpb.New(from.Timeout)}
	}
	for _, split := range from.Splits {
		if len(split.RequestHeaders)+len(split.ResponseHeaders) > 0 {
			r.clientWarnings.addf("calls to %s keep their headers: gRPC cannot change them", upstream)
		}
		cluster := r.plan.Clusters[split.Cluster]
		r.addCluster(split.Cluster, cluster)
		splits.Clusters = append(splits.Clusters, &route.WeightedCluster_ClusterWeight{Name: split.Cluster, Weight: wrapperspb.UInt32(split.Weight)})
		if action.HashPolicy == nil { // xDS has one for the whole route
			action.HashPolicy = r.hashPolicy(cluster)
		}
	}
	return &route.Route{Match: match, Action: &route.Route_Route{Route: action}}
}

var (
	// grpcConditions are the conditions for a retry that gRPC can be given.
	grpcConditions = []string{"cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable"} //nolint:misspell // xDS's spelling
	// builtInConditions need no setting: gRPC moves a call that no server has seen to another endpoint.
	builtInConditions = []string{"connect-failure", "refused-stream"}
)

func (r *resources) retryPolicy(upstream string, retry plan.Retry) *route.RetryPolicy {
	var on []string
	ignored := len(retry.StatusCodes) > 0
	for _, condition := range retry.On {
		if slices.Contains(grpcConditions, condition) {
			on = append(on, condition)
		} else if !slices.Contains(builtInConditions, condition) {
			ignored = true
		}
	}
	if ignored {
		r.clientWarnings.addf("some of the conditions for retrying calls to %s have no effect: gRPC knows only %s", upstream, strings.Join(grpcConditions, ", "))
	}
	if len(on) == 0 || retry.Count == 0 {
		return nil
	}
	return &route.RetryPolicy{RetryOn: strings.Join(on, ","), NumRetries: wrapperspb.UInt32(uint32(retry.Count))}
}

func (r *resources) hashPolicy(cluster *plan.Cluster) (policies []*route.RouteAction_HashPolicy) {
	for _, source := range cluster.Balancer.Hash {
		policy := &route.RouteAction_HashPolicy{Terminal: source.Terminal}
		switch source.Field {
		case "header":
			policy.PolicySpecifier = &route.RouteAction_HashPolicy_Header_{Header: &route.RouteAction_HashPolicy_Header{HeaderName: strings.ToLower(source.Name)}}
		case "source_ip": // one channel stands for one source
			policy.PolicySpecifier = &route.RouteAction_HashPolicy_FilterState_{FilterState: &route.RouteAction_HashPolicy_FilterState{Key: "io.grpc.channel_id"}}
		default:
			r.clientWarnings.addf("calls to %s are not hashed by %s, which gRPC does not have", cluster.Service, source.Field)
			continue
		}
		policies = append(policies, policy)
	}
	return policies
}
