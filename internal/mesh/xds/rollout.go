package xds

import (
	"slices"
	"time"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	// announceTimeout is how long new routes wait for a client to fetch their clusters.
	announceTimeout = 5 * time.Second
	// unusedMethod must look like a method's name, or some clients drop its route.
	unusedMethod = "/muster.Unused/Unused"
)

// A rollout moves one client to an upstream's new routes without a failed call.
//
// grpc-go starts to follow new routes a moment before its balancer knows their clusters, and fails
// the calls that it makes in between. So new clusters are first announced, on a route that no call
// takes. The real routes follow those clusters' endpoints on the stream, which a client reads in order.
type rollout struct {
	live        []*route.Route // the routes that calls follow
	announced   []string       // the clusters that newer routes wait for
	announcedIn int            // the number of the response that named them
	deadline    time.Time
}

// clientListener returns what this client should have now for an upstream, or nil.
func (s *stream) clientListener(current *snapshot, name string) *anypb.Any {
	next, exists := current.routes[name]
	if !exists {
		delete(s.rollouts, name)
		return nil
	}
	r := s.rollouts[name]
	if r == nil {
		s.rollouts[name] = &rollout{live: next}
		return current.get(listenerType, name)
	}
	inUse := clustersOf(r.live)
	added := slices.DeleteFunc(clustersOf(next), func(cluster string) bool { return slices.Contains(inUse, cluster) })
	// grpc-go acts on an announcement only once it has every cluster, the old ones' new tiers too.
	sent := s.hasSent(current, clustersOf(next))
	// A client may be dropping a cluster that it was sent earlier. It has said so by the time that
	// it answers a later response, whereas it answers the announcement before it acts on it.
	fetched := sent && slices.Equal(added, r.announced) && s.answered > r.announcedIn
	overdue := r.announced != nil && !time.Now().Before(r.deadline)
	if len(added) == 0 || fetched || overdue {
		*r = rollout{live: next}
		return current.get(listenerType, name)
	}
	if r.announced == nil {
		r.deadline = time.Now().Add(announceTimeout)
	}
	if !slices.Equal(added, r.announced) {
		r.announced, r.announcedIn = added, s.responses+1
		if sent { // the client will ask for nothing, so it needs something to answer
			s.subscriptions[clusterType].repeat = true
		}
	}
	return apiListener(name, append(slices.Clip(r.live), unusedRoute(added)))
}

// hasSent reports whether the client was sent these clusters, with their tiers and endpoints.
func (s *stream) hasSent(current *snapshot, clusters []string) bool {
	sent := func(typeURL, name string) bool {
		wanted := s.subscriptions[typeURL]
		return wanted != nil && wanted.sent[name] != nil
	}
	for _, cluster := range clusters {
		if !sent(clusterType, cluster) {
			return false
		}
		for _, tier := range current.tiers[cluster] {
			if !sent(clusterType, tier) || !sent(endpointsType, tier) {
				return false
			}
		}
	}
	return true
}

// nextDeadline fires when a rollout has waited too long. It is nil while none waits.
func (s *stream) nextDeadline() <-chan time.Time {
	var deadlines []time.Time
	for _, r := range s.rollouts {
		if r.announced != nil {
			deadlines = append(deadlines, r.deadline)
		}
	}
	if len(deadlines) == 0 {
		return nil
	}
	return time.After(time.Until(slices.MinFunc(deadlines, time.Time.Compare)))
}

// clustersOf returns the clusters that routes lead to, sorted.
func clustersOf(routes []*route.Route) []string {
	var names []string
	for _, each := range routes {
		for _, split := range each.GetRoute().GetWeightedClusters().GetClusters() {
			names = append(names, split.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func unusedRoute(clusters []string) *route.Route {
	splits := &route.WeightedCluster{}
	for _, name := range clusters {
		splits.Clusters = append(splits.Clusters, &route.WeightedCluster_ClusterWeight{Name: name, Weight: wrapperspb.UInt32(1)})
	}
	return &route.Route{
		Match:  &route.RouteMatch{PathSpecifier: &route.RouteMatch_Path{Path: unusedMethod}},
		Action: &route.Route_Route{Route: &route.RouteAction{ClusterSpecifier: &route.RouteAction_WeightedClusters{WeightedClusters: splits}}},
	}
}
