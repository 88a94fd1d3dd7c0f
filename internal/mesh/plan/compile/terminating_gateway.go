package compile

import (
	"net/netip"
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// terminatingGateway stands in for the sidecars of services that have none. It holds each one's
// certificate, applies its intentions, and tells them apart by server name.
func (b *builder) terminatingGateway() {
	var handlers, standIns []plan.Handler
	for _, link := range b.linkedServices() {
		settings, err := b.world.Settings(plan.Sidecar, link.Name)
		if b.known(err, "the settings of %q, for which the gateway needs service:write", link.Name) {
			b.addLeaf(link.Name, link.Name, nil)
			bySubset := b.terminate(link, settings)
			own, others := b.terminateForPeers(link.Name, settings, bySubset)
			handlers, standIns = append(append(handlers, bySubset...), own...), append(standIns, others...)
		}
	}
	b.listenAsGateway(0, append(handlers, standIns...))
}

// linkedServices returns the gateway's services, with a copy of the wildcard for each that it covers.
func (b *builder) linkedServices() (links []entry.LinkedService) {
	gateway := entry.Get[*entry.TerminatingGateway](b.settings.Entries, b.identity)
	if gateway == nil {
		b.warn("there is no terminating-gateway entry named %q", b.identity)
		return nil
	}
	named := map[string]bool{}
	for _, link := range gateway.Services {
		named[strings.ToLower(link.Name)] = true
	}
	for _, link := range gateway.Services {
		for _, name := range b.expand(link.Name, named) {
			link.Name = name
			links = append(links, link)
		}
	}
	return links
}

// expand returns a name that a gateway's entry gives. For the wildcard it returns those of the
// gateway's services that are not named, in lower case, beside it.
func (b *builder) expand(name string, named map[string]bool) []string {
	if name != entry.Wildcard {
		return []string{name}
	}
	names, err := b.world.GatewayServices(b.identity)
	b.known(err, "the services of the gateway")
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return named[strings.ToLower(name)] })
}

// terminate returns a handler for each subset of a service, or for each address of a destination.
func (b *builder) terminate(link entry.LinkedService, settings Settings) (handlers []plan.Handler) {
	resolver := resolverOf(settings.Entries, link.Name)
	protocol := plan.Protocol(entry.Protocol(settings.Entries, link.Name))
	add := func(subset string, endpoints []plan.Endpoint) {
		address := chain.Address{Service: link.Name, Subset: subset, Datacenter: b.Datacenter}
		names := dnsNamesOf(endpoints)
		secure := b.outsideTLS(link, names)
		if secure != nil && secure.SNI == "" && len(names) > 1 {
			b.warn("%q is not dialled: its instances have different DNS names, so its link needs an SNI to verify", link.Name)
			endpoints = nil
		}
		key, cluster := b.subsetCluster(address, resolver, endpoints)
		cluster.Protocol, cluster.Balancer, cluster.Targets[0].TLS = protocol, balancerOf(resolver.LoadBalancer), secure
		route := routeTo(key)
		if protocol.IsHTTP() {
			route.Timeout = resolver.RequestTimeout
			route.HostRewrite = b.hostOf(link, names)
		}
		handler := b.meshHandler(link.Name, settings, protocol, route)
		handler.Match.ServerNames = b.serverNames(address)
		handlers = append(handlers, handler)
	}

	if defaults := entry.Get[*entry.ServiceDefaults](settings.Entries, link.Name); defaults != nil && defaults.Destination != nil {
		for i, host := range defaults.Destination.Addresses {
			endpoints := []plan.Endpoint{{Network: "tcp", Address: model.JoinHostPort(host, defaults.Destination.Port), Weight: 1}}
			if i == 0 {
				add("", endpoints) // for a caller with an explicit upstream, which names no address
			}
			add(destinationSubset(host), endpoints)
		}
		return handlers
	}
	for _, name := range subsetsOf(resolver) {
		subset := resolver.Subsets[name]
		instances := b.instances(Selection{Service: link.Name, Datacenter: b.Datacenter, Filter: subset.Filter, Direct: true})
		add(name, b.bestEndpoints(instances, false, subset.OnlyPassing))
	}
	return handlers
}

// outsideTLS verifies a service's own DNS name unless the link gives another. The CAFile may hold
// public authorities, which vouch for anyone.
func (b *builder) outsideTLS(link entry.LinkedService, names []string) *plan.ClientTLS {
	if link.CAFile == "" {
		return nil
	}
	secure := &plan.ClientTLS{CAFile: link.CAFile, SNI: link.SNI}
	if secure.SNI == "" && len(names) == 1 {
		secure.SNI = names[0]
	}
	if link.CertFile != "" {
		secure.Certificate = "\x00files/" + link.Name
		b.plan.Certificates[secure.Certificate] = &plan.Certificate{CertFile: link.CertFile, KeyFile: link.KeyFile}
	}
	return secure
}

// dnsNamesOf returns the hosts of sorted endpoints, apart from IP addresses.
func dnsNamesOf(endpoints []plan.Endpoint) (names []string) {
	for _, endpoint := range endpoints {
		if _, err := netip.ParseAddrPort(endpoint.Address); err != nil && endpoint.Network == "tcp" {
			host, _, _ := strings.Cut(endpoint.Address, ":")
			names = append(names, host)
		}
	}
	return slices.Compact(names)
}

// hostOf returns the DNS name to send as a request's host, or "" to leave the caller's. An outside
// service that is registered by name usually answers only to that name.
func (b *builder) hostOf(link entry.LinkedService, names []string) string {
	switch {
	case link.DisableAutoHostRewrite || len(names) == 0:
		return ""
	case len(names) > 1:
		b.warn("requests to %q keep their host, since its instances have different DNS names", link.Name)
		return ""
	}
	return names[0]
}
