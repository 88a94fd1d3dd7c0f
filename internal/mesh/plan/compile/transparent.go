package compile

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

const passthroughCluster = "passthrough"

// interception collects the handlers of the transparent listener, by how they know their traffic.
type interception struct {
	byAddress    []plan.Handler
	byServerName []plan.Handler
	byHost       map[int]*plan.Handler // one for each port
}

// transparent adds the listener to which the firewall sends all of the application's connections.
func (b *builder) transparent() {
	found := interception{byHost: map[int]*plan.Handler{}}
	for _, service := range b.reachable() {
		u := b.upstreamOf("transparent:"+service.Service, b.transparentUpstream("", service.Service))
		c := b.chainOf(u)
		if c == nil {
			continue
		}
		if start := c.Nodes[c.Start]; start.Resolver != nil && c.Targets[start.Resolver.Target].Destination != nil {
			b.interceptDestination(&found, u, c, c.Targets[start.Resolver.Target])
			continue
		}
		if addresses := parseAddresses(service.All()); len(addresses) > 0 {
			handler := b.handler(service.Service, plan.Protocol(c.Protocol), b.routes(u, c)...)
			handler.Match.Destinations = addresses
			found.byAddress = append(found.byAddress, handler)
			b.interceptInstances(&found, u, c)
		}
	}
	b.interceptImports(&found)

	passes := b.mesh == nil || !b.mesh.TransparentProxy.MeshDestinationsOnly
	handlers := slices.Concat(found.byAddress, found.byServerName)
	for _, port := range slices.Sorted(maps.Keys(found.byHost)) {
		handler := found.byHost[port]
		if passes {
			other := b.addPassthrough(passthroughCluster+":"+string(handler.Protocol), handler.Protocol)
			handler.Hosts = append(handler.Hosts, plan.VirtualHost{Domains: []string{"*"}, Routes: []plan.Route{other}})
		}
		handlers = append(handlers, *handler)
	}
	if passes {
		handlers = append(handlers, b.handler("", plan.TCP, b.addPassthrough(passthroughCluster, plan.TCP)))
	}
	port := cmp.Or(b.proxy.TransparentProxy.OutboundListenerPort, model.DefaultOutboundListenerPort)
	b.plan.Listeners["transparent"] = &plan.Listener{
		Role: plan.Outbound, Network: "tcp", Address: model.JoinHostPort(loopback, port), Transparent: true, Handlers: handlers,
	}
	b.plan.Listeners["transparent6"] = &plan.Listener{
		Role: plan.Outbound, Network: "tcp", Address: model.JoinHostPort("::1", port), Transparent: true, Optional: true, Handlers: handlers,
	}
}

func (b *builder) addPassthrough(key string, protocol plan.Protocol) plan.Route {
	b.plan.Clusters[key] = &plan.Cluster{
		Service: passthroughCluster, Protocol: protocol, Passthrough: true, ConnectTimeout: chain.DefaultConnectTimeout,
	}
	return routeTo(key)
}

// reachable lists the services that the application may be allowed to call. It can list too many,
// since the destination's proxy decides.
func (b *builder) reachable() []model.VirtualIPs {
	names, all := b.granted()
	if all {
		services, err := b.world.Services()
		b.known(err, "the services of the mesh")
		return services
	}
	for _, upstream := range b.proxy.Upstreams {
		if !upstream.CentrallyConfigured && b.isLocalService(upstream) {
			names = append(names, upstream.DestinationName)
		}
	}
	slices.Sort(names)
	var services []model.VirtualIPs
	for _, name := range slices.Compact(names) {
		ips, err := b.world.VirtualIPs(name)
		b.known(err, "the virtual IPs of %q", name)
		// An intention's destination may be in any case, but a certificate's name may not.
		ips.Service = cmp.Or(ips.Service, name)
		services = append(services, ips)
	}
	return services
}

// granted returns the destinations of the intentions that let the application in, or that it may
// be let in anywhere.
func (b *builder) granted() (names []string, all bool) {
	if b.settings.DefaultAllow {
		return nil, true
	}
	intentions, err := b.world.IntentionsFrom(b.identity)
	b.known(err, "the intentions of %q", b.identity)
	for _, i := range intentions {
		switch {
		case i.Action == entry.Deny:
		case i.Destination == intention.Wildcard:
			return nil, true
		default:
			names = append(names, i.Destination)
		}
	}
	return names, false
}

func (b *builder) isLocalService(upstream model.Upstream) bool {
	return upstream.DestinationType != model.UpstreamPreparedQuery && upstream.DestinationPeer == "" &&
		cmp.Or(upstream.Datacenter, b.Datacenter) == b.Datacenter
}

// transparentUpstream returns the settings for a service: its own, or else those for every upstream.
func (b *builder) transparentUpstream(peer, name string) model.Upstream {
	var found model.Upstream
	for _, upstream := range b.proxy.Upstreams {
		switch {
		case peer != "" && upstream.DestinationPeer == peer && upstream.DestinationName == name:
			return upstream
		case !b.isLocalService(upstream):
		case peer == "" && upstream.DestinationName == name:
			return upstream
		case upstream.DestinationName == entry.Wildcard:
			found = upstream
		}
	}
	found.DestinationName = name
	return found
}

// interceptInstances lets the application call single instances that allow it, by their own
// addresses. Such a call still has mutual TLS, but no routing.
func (b *builder) interceptInstances(found *interception, u upstream, c *chain.Chain) {
	for _, id := range slices.Sorted(maps.Keys(c.Targets)) {
		target := c.Targets[id]
		if target.Datacenter != b.Datacenter {
			continue
		}
		var hosts []string
		for _, instance := range b.instances(Selection{Service: target.Service, Datacenter: b.Datacenter, Filter: target.Definition.Filter}) {
			allows := target.DialedDirectly || instance.Service.ProxyConfig().TransparentProxy.DialedDirectly
			if allows && instance.Service.Kind == model.KindConnectProxy {
				host, _ := instance.MeshAddress(false)
				hosts = append(hosts, host)
			}
		}
		addresses := parseAddresses(hosts)
		if len(addresses) == 0 {
			continue
		}
		slices.SortFunc(addresses, netip.Addr.Compare)
		key := u.key + "/direct/" + id
		cluster := u.cluster(target.Service, plan.TCP, target.ConnectTimeout)
		cluster.Passthrough, cluster.Targets = true, []plan.Target{b.meshTarget(target, key)}
		b.plan.Clusters[key], b.plan.Endpoints[key] = cluster, nil
		handler := b.handler(target.Service, plan.TCP, routeTo(key))
		handler.Match.Destinations = slices.Compact(addresses)
		found.byAddress = append(found.byAddress, handler)
	}
}
