package compile

import (
	"cmp"
	"slices"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
)

// gatewayForPeers returns a mesh gateway's handlers for traffic from peers and to them.
func (b *builder) gatewayForPeers() (handlers []plan.Handler) {
	trustDomain := b.plan.Proxy.TrustDomain
	for _, export := range b.settings.Peering.Exports {
		handlers = append(handlers, b.exportHandler(export))
	}
	for _, mesh := range b.settings.Peering.Meshes {
		if mesh.Conflict == "" && len(mesh.Gateways) > 0 {
			key := b.addPeerGateways(mesh.Peer)
			handlers = append(handlers, b.relayOut(model.OutboundMeshName(mesh.Peer, trustDomain), b.plan.Endpoints[key]))
			delete(b.plan.Endpoints, key)
		}
	}
	if !b.mesh.PeersThroughGateways() {
		return handlers
	}
	handlers = append(handlers, b.relay(model.PeeringServerName(b.Datacenter, trustDomain), endpointsAt(b.settings.Peering.Servers)))
	for _, peer := range b.settings.Peering.Dialled {
		handlers = append(handlers, b.relayOut(model.OutboundStreamName(peer.ID, trustDomain), endpointsAt(peer.Addresses)))
	}
	return handlers
}

func (b *builder) exportHandler(export model.GatewayExport) plan.Handler {
	if export.Routed {
		b.warn("calls from peers skip the service-router and service-splitter of %q, since a mesh gateway ends no TLS", export.Service)
	}
	key, resolver := "export:"+export.Service, resolverOf(b.settings.Entries, export.Service)
	cluster := &plan.Cluster{
		Service: export.Service, Protocol: plan.TCP,
		ConnectTimeout: cmp.Or(resolver.ConnectTimeout, milliseconds(b.config.ConnectTimeoutMs), chain.DefaultConnectTimeout),
	}
	if !resolver.LoadBalancer.IsHashed() {
		cluster.Balancer = balancerOf(resolver.LoadBalancer)
	}
	b.addTargets(cluster, chain.ForPeers(b.settings.Entries, export.Service, b.Datacenter))
	for i := range cluster.Targets {
		cluster.Targets[i].TLS = nil
	}
	b.plan.Clusters[key] = cluster
	handler := b.handler(export.Service, plan.TCP, routeTo(key))
	handler.Match.ServerNames, handler.Revocable = b.exportNames(export), true
	return handler
}

// relay passes a server name on to some addresses.
func (b *builder) relay(serverName string, endpoints []plan.Endpoint) plan.Handler {
	key := "relay:" + serverName
	b.plan.Endpoints[key] = endpoints
	b.plan.Clusters[key] = &plan.Cluster{
		Service: serverName, Protocol: plan.TCP, Targets: []plan.Target{{Service: serverName, Endpoints: key}},
		ConnectTimeout: cmp.Or(milliseconds(b.config.ConnectTimeoutMs), chain.DefaultConnectTimeout),
	}
	handler := b.handler(entry.Wildcard, plan.TCP, routeTo(key))
	handler.Match.ServerNames, handler.Revocable = []string{serverName}, true
	return handler
}

// relayOut is a relay for this cluster's services alone. The peer chooses the addresses, so if it
// could use the relay itself, it could reach any port on the gateway's network.
func (b *builder) relayOut(serverName string, endpoints []plan.Endpoint) plan.Handler {
	if b.plan.Policies[b.identity] == nil {
		b.plan.Policies[b.identity] = &plan.Policy{Rules: intention.Rules{DefaultAllow: true}}
		b.addLeaf(b.identity, b.identity, nil)
	}
	incoming, _ := b.mesh.TLSSides()
	handler := b.relay(serverName, endpoints)
	handler.Policy, handler.TLS = b.identity, &plan.ServerTLS{
		Certificates: []string{b.identity}, Mutual: true,
		Options: tlsOptions(incoming.TLSMinVersion, incoming.TLSMaxVersion, incoming.CipherSuites),
	}
	return handler
}

// toOwnGateways returns the session with which a proxy asks for a relayOut to a peer's gateways.
func (b *builder) toOwnGateways(peer string) *plan.ClientTLS {
	trustDomain := b.plan.Proxy.TrustDomain
	gateways, _ := b.world.MeshGateways(b.Datacenter) // gatewaysOf reports the error
	var identities []string
	for _, gateway := range gateways {
		identities = append(identities, spiffe.Service{TrustDomain: trustDomain, Datacenter: b.Datacenter, Name: gateway.Service.Name}.String())
	}
	slices.Sort(identities)
	_, outgoing := b.mesh.TLSSides()
	return &plan.ClientTLS{
		SNI: model.OutboundMeshName(peer, trustDomain), Certificate: b.identity, Identities: slices.Compact(identities),
		Options: tlsOptions(outgoing.TLSMinVersion, outgoing.TLSMaxVersion, outgoing.CipherSuites),
	}
}
