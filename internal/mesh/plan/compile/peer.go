package compile

import (
	"cmp"
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// trustPeers lists every peer, used or not, so that one which leaves the plan has really gone.
func (b *builder) trustPeers() {
	for _, mesh := range b.settings.Peering.Meshes {
		if mesh.Conflict != "" {
			b.warn("the peer %q has no mesh traffic, since %s", mesh.Peer, mesh.Conflict)
			continue
		}
		if b.plan.Proxy.Peers == nil {
			b.plan.Proxy.Peers = map[string]plan.Peer{}
		}
		b.plan.Proxy.Peers[mesh.Peer] = plan.Peer{TrustDomain: mesh.TrustDomain, Roots: mesh.Roots}
	}
}

// consumersOf returns the peers of some exports, sorted.
func consumersOf(exports []model.GatewayExport) (peers []string) {
	for _, export := range exports {
		peers = append(peers, export.Peers...)
	}
	slices.Sort(peers)
	return slices.Compact(peers)
}

// imported returns a peer's service, if that takes mesh traffic.
func (b *builder) imported(peer, service string) (_ model.ImportedMeshService, found bool) {
	imported, err := b.world.Imported(peer, service)
	if b.known(err, "%q of the peer %q", service, peer) && imported.Name == "" {
		b.warn("the peer %q exports no service %q that takes mesh traffic", peer, service)
	}
	return imported, imported.Name != ""
}

// importedHandler sends all that it gets to a peer's service. This cluster's entries for a service
// of the same name do not apply.
func (b *builder) importedHandler(u upstream, service model.ImportedMeshService) plan.Handler {
	protocol := cmp.Or(plan.Protocol(u.request.Protocol), b.protocolOf(service.Protocol), plan.TCP)
	cluster := u.cluster(service.Name, protocol, cmp.Or(u.request.ConnectTimeout, chain.DefaultConnectTimeout))
	cluster.Targets = []plan.Target{b.importedTarget(service, cmp.Or(u.request.MeshGateway, b.proxy.MeshGateway.Mode), onlyTier)}
	b.plan.Clusters[u.key] = cluster
	b.routeBytes += targetBytes + len(service.SNI) + textsSize(service.Identities)
	return b.handler(service.Name, protocol, routeTo(u.key))
}

// peerTarget is importedTarget for a chain's target, which has no endpoints if the peer lacks it.
func (b *builder) peerTarget(target *chain.Target, place tier) plan.Target {
	service, found := b.imported(target.Peer, target.Service)
	if !found {
		service = model.ImportedMeshService{Peer: target.Peer, Name: target.Service}
	}
	return b.importedTarget(service, target.MeshGateway, place)
}

// importedTarget leads to a peer's gateways, by way of this datacenter's in the mode local.
func (b *builder) importedTarget(service model.ImportedMeshService, mode string, place tier) plan.Target {
	_, isTrusted := b.plan.Proxy.Peers[service.Peer]
	var key string
	var through *plan.ClientTLS
	switch {
	// A gateway is healthy whatever is behind it, and must not stop a failover.
	case !isTrusted, service.SNI == "", place == oneOfTiers && service.Status == model.Critical:
		key = "peer:"
		b.plan.Endpoints[key] = nil
	case mode == model.MeshGatewayLocal:
		key, through = "local-gateways", b.toOwnGateways(service.Peer)
		if _, added := b.plan.Endpoints[key]; !added {
			b.plan.Endpoints[key] = b.gatewaysOf(b.Datacenter)
		}
	default:
		key = b.addPeerGateways(service.Peer)
	}
	_, outgoing := b.mesh.TLSSides()
	return plan.Target{
		Service: service.Name, Endpoints: key,
		TLS: &plan.ClientTLS{
			SNI: service.SNI, Certificate: b.identity, Peer: service.Peer, Identities: service.Identities, Through: through,
			Options: tlsOptions(outgoing.TLSMinVersion, outgoing.TLSMaxVersion, outgoing.CipherSuites),
		},
	}
}

func (b *builder) addPeerGateways(peer string) (key string) {
	key = "peer:" + peer
	if _, added := b.plan.Endpoints[key]; added {
		return key
	}
	var addresses []string
	if at := slices.IndexFunc(b.settings.Peering.Meshes, func(mesh model.PeerMesh) bool { return mesh.Peer == peer }); at >= 0 {
		for _, gateway := range b.settings.Peering.Meshes[at].Gateways {
			addresses = append(addresses, model.JoinHostPort(gateway.Address, gateway.Port))
		}
	}
	if len(addresses) == 0 {
		b.warn("the peer %q has no mesh gateway", peer)
	}
	b.plan.Endpoints[key] = endpointsAt(addresses)
	return key
}

func endpointsAt(addresses []string) (endpoints []plan.Endpoint) {
	for _, address := range slices.Compact(slices.Sorted(slices.Values(addresses))) {
		endpoints = append(endpoints, plan.Endpoint{Network: "tcp", Address: address, Weight: 1})
	}
	return endpoints
}

// interceptImports lets the application call every peer's services by their virtual IPs. Only the
// peers know their intentions.
func (b *builder) interceptImports(found *interception) {
	if len(b.plan.Proxy.Peers) == 0 {
		return
	}
	services, err := b.world.Imports()
	b.known(err, "the services of peers")
	// Peers may send more than a plan holds, and must not stop this cluster's own routes.
	for spent := b.routeBytes; len(services) > 0; services = services[1:] {
		if b.routeBytes-spent > MaxRouteBytes/4 {
			b.warn("some of the peers' services have no route by virtual IP, since the plan would be too large")
			return
		}
		service := services[0]
		u := b.upstreamOf("transparent:"+service.Peer+"\x00"+service.Name, b.transparentUpstream(service.Peer, service.Name))
		handler := b.importedHandler(u, service)
		handler.Match.Destinations = parseAddresses([]string{service.VirtualIP})
		found.byAddress = append(found.byAddress, handler)
	}
}

// exportNames returns the server names by which peers ask for a service.
func (b *builder) exportNames(export model.GatewayExport) (names []string) {
	for _, peer := range export.Peers {
		names = append(names, b.serverNames(chain.Address{Service: export.Service, Peer: peer})...)
	}
	return names
}

// terminateForPeers returns a terminating gateway's handlers for peers' calls to a linked service,
// which are copies of the handler for its default subset: for the service's own name, and for the
// names that redirect or fail over to it.
func (b *builder) terminateForPeers(service string, settings Settings, bySubset []plan.Handler) (own, others []plan.Handler) {
	subset := chain.Address{Service: service, Subset: resolverOf(settings.Entries, service).DefaultSubset, Datacenter: b.Datacenter}
	at := slices.IndexFunc(bySubset, func(h plan.Handler) bool { return slices.Equal(h.Match.ServerNames, b.serverNames(subset)) })
	if at < 0 {
		return nil, nil
	}
	for _, export := range settings.Peering.Exports {
		handler := bySubset[at]
		handler.Match.ServerNames, handler.Revocable = b.exportNames(export), true
		if strings.EqualFold(export.Service, service) {
			own = append(own, handler)
		} else {
			others = append(others, handler)
		}
	}
	return own, others
}
