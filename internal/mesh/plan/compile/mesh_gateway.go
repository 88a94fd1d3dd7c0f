package compile

import (
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// meshGateway passes TLS on by its server name, and so needs no certificate: to an instance if the
// name is in this datacenter, and otherwise to that datacenter's gateways.
func (b *builder) meshGateway() {
	var handlers []plan.Handler
	services, err := b.world.Services()
	b.known(err, "the services of the mesh")
	for _, service := range services {
		resolver := resolverOf(b.settings.Entries, service.Service)
		for _, name := range subsetsOf(resolver) {
			subset := resolver.Subsets[name]
			instances := b.instances(Selection{Service: service.Service, Datacenter: b.Datacenter, Filter: subset.Filter})
			address := chain.Address{Service: service.Service, Subset: name, Datacenter: b.Datacenter}
			handlers = append(handlers, b.passOn(address, resolver, b.bestEndpoints(instances, false, subset.OnlyPassing)))
		}
	}

	datacenters, err := b.world.Datacenters()
	b.known(err, "the list of datacenters")
	for _, datacenter := range slices.Sorted(slices.Values(datacenters)) {
		if datacenter != b.Datacenter {
			every := chain.Address{Service: entry.Wildcard, Datacenter: datacenter}
			handlers = append(handlers, b.passOn(every, &entry.ServiceResolver{}, b.gatewaysOf(datacenter)))
		}
	}
	b.listenAsGateway(0, append(handlers, b.gatewayForPeers()...))
}

func (b *builder) passOn(address chain.Address, resolver *entry.ServiceResolver, endpoints []plan.Endpoint) plan.Handler {
	key, cluster := b.subsetCluster(address, resolver, endpoints)
	// The gateway sees no request, and its callers may be other gateways, so it has nothing to hash.
	if !resolver.LoadBalancer.IsHashed() {
		cluster.Balancer = balancerOf(resolver.LoadBalancer)
	}
	handler := b.handler(address.Service, plan.TCP, routeTo(key))
	handler.Match.ServerNames = b.serverNames(address)
	return handler
}

func (b *builder) serverNames(address chain.Address) []string {
	return []string{strings.ToLower(address.ServerName(b.plan.Proxy.TrustDomain))}
}
