// Package xds lets gRPC applications join the mesh with no proxy. It turns a service's plan
// into the resources that gRPC's xDS clients read, and serves them.
//
// It runs beside the application, on a Unix socket, and not in the agent. An xDS client can
// send a token only as part of its bootstrap file, which gRPC writes to its logs.
package xds

import (
	"fmt"
	"slices"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	router "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// The types of resource. Routes travel inside their listeners.
const (
	listenerType  = "type.googleapis.com/envoy.config.listener.v3.Listener"
	clusterType   = "type.googleapis.com/envoy.config.cluster.v3.Cluster"
	endpointsType = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment"
)

// resources is one plan in xDS's terms. Building it does no I/O.
type resources struct {
	plan *plan.Plan
	// byType holds each type's resources by name, but for a server's listeners: see serverListener.
	byType map[string]map[string]*anypb.Any
	routes map[string][]*route.Route // by upstream
	tiers  map[string][]string       // by cluster
	// clientWarnings and serverWarnings name the settings that gRPC cannot honour.
	clientWarnings, serverWarnings warnings
	access                         *hcm.HttpFilter
}

// build translates a plan that was made for these upstreams.
func build(p *plan.Plan, upstreams []string) *resources {
	r := &resources{
		plan: p, byType: map[string]map[string]*anypb.Any{listenerType: {}, clusterType: {}, endpointsType: {}},
		routes: map[string][]*route.Route{}, tiers: map[string][]string{},
	}
	r.clientWarnings = slices.Clone(p.Proxy.Warnings)
	for _, name := range upstreams {
		if listener := p.Listeners["upstream:"+name]; listener != nil && len(listener.Handlers) > 0 {
			r.addClientListener(name, listener.Handlers[0])
		}
	}
	var rules intention.Rules // without any, every call is denied
	if policy := p.Policies[p.Proxy.Service]; policy != nil {
		rules = policy.Rules
	}
	r.access = accessFilter(p.Proxy.TrustDomain, rules, &r.serverWarnings)
	if inbound := p.Listeners["inbound"]; inbound != nil {
		for _, handler := range inbound.Handlers {
			if handler.TLS != nil && narrows(handler.TLS.Options) {
				r.serverWarnings.addf("the mesh entry's incoming TLS versions and ciphers have no effect: gRPC chooses its own")
			}
		}
	}
	return r
}

// get returns a resource, or nil.
func (r *resources) get(typeURL, name string) *anypb.Any {
	if address, isServer := serverAddress(name); isServer && typeURL == listenerType && r.access != nil {
		return r.serverListener(name, address)
	}
	return r.byType[typeURL][name]
}

type warnings []string

func (w *warnings) addf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*w, text) {
		*w = append(*w, text)
	}
}

// pack gives equal bytes for equal messages, so that a resource that has not changed is not sent again.
func pack(message proto.Message) *anypb.Any {
	packed := new(anypb.Any)
	// Only text that is not UTF-8 can fail, and a plan has come through JSON.
	_ = anypb.MarshalFrom(packed, message, proto.MarshalOptions{Deterministic: true})
	return packed
}

func httpFilter(name string, config proto.Message) *hcm.HttpFilter {
	return &hcm.HttpFilter{Name: name, ConfigType: &hcm.HttpFilter_TypedConfig{TypedConfig: pack(config)}}
}

// routerFilter must end every list of filters.
func routerFilter() *hcm.HttpFilter { return httpFilter("router", &router.Router{}) }
