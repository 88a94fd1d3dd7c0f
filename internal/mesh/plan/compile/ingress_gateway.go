package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// ingressGateway lets callers outside the mesh reach services, by port and by host name.
func (b *builder) ingressGateway() {
	b.addLeaf(b.identity, b.identity, nil)
	gateway := entry.Get[*entry.IngressGateway](b.settings.Entries, b.identity)
	if gateway == nil {
		b.warn("there is no ingress-gateway entry named %q", b.identity)
		return
	}
	usesTLS := false
	for _, listener := range gateway.Listeners {
		handler := b.ingressHandler(gateway, listener)
		if config := gateway.ListenerTLS(listener); config.Enabled {
			handler.TLS, usesTLS = publicTLS(config, []string{publicLeaf}), true
		}
		b.listenAsGateway(listener.Port, []plan.Handler{handler})
	}
	if usesTLS {
		b.addLeaf(publicLeaf, b.identity, b.ingressNames(gateway))
	}
}

func (b *builder) ingressHandler(gateway *entry.IngressGateway, listener entry.IngressListener) plan.Handler {
	protocol := plan.Protocol(listener.Protocol)
	if !protocol.IsHTTP() {
		return b.upstreamHandler(b.ingressUpstream(gateway, listener, listener.Services[0]))
	}
	named := map[string]bool{}
	for _, service := range listener.Services {
		named[strings.ToLower(service.Name)] = true
	}
	handler := b.handler("", protocol)
	for _, service := range listener.Services {
		for _, name := range b.expand(service.Name, named) {
			service.Name = name
			u := b.ingressUpstream(gateway, listener, service)
			c := b.chainOf(u)
			if c == nil || c.Protocol != listener.Protocol {
				continue // a wildcard covers only the services that speak the listener's protocol
			}
			routes := b.routes(u, c)
			for _, route := range routes {
				addHeaderChanges(route.Splits, headerChanges(service.RequestHeaders), headerChanges(service.ResponseHeaders))
			}
			b.charge(routes)
			handler.Hosts = append(handler.Hosts, plan.VirtualHost{Domains: ingressDomains(service), Routes: routes})
		}
	}
	return handler
}

func (b *builder) ingressUpstream(gateway *entry.IngressGateway, listener entry.IngressListener, service entry.IngressService) upstream {
	u := b.gatewayUpstream(fmt.Sprintf("ingress:%d/%s", listener.Port, service.Name), service.Name, plan.Protocol(listener.Protocol))
	defaults := valueOr(gateway.Defaults, entry.IngressServiceConfig{})
	u.limits = plan.Limits{
		MaxConnections:        int(cmp.Or(valueOr(service.MaxConnections, 0), defaults.MaxConnections)),
		MaxPendingRequests:    int(cmp.Or(valueOr(service.MaxPendingRequests, 0), defaults.MaxPendingRequests)),
		MaxConcurrentRequests: int(cmp.Or(valueOr(service.MaxConcurrentRequests, 0), defaults.MaxConcurrentRequests)),
	}
	u.passiveCheck = passiveCheckOf(cmp.Or(service.PassiveHealthCheck, defaults.PassiveHealthCheck))
	return u
}

func ingressDomains(service entry.IngressService) (domains []string) {
	if len(service.Hosts) == 0 {
		return []string{strings.ToLower(service.Name) + ".ingress.*"}
	}
	for _, host := range service.Hosts {
		domains = append(domains, strings.ToLower(host))
	}
	return domains
}

// ingressNames lists the DNS names under which callers reach the gateway.
func (b *builder) ingressNames(gateway *entry.IngressGateway) (names []string) {
	for _, domain := range b.Domains {
		names = append(names, "*.ingress."+domain, "*.ingress."+b.Datacenter+"."+domain)
	}
	for _, listener := range gateway.Listeners {
		for _, service := range listener.Services {
			for _, host := range service.Hosts {
				if name, _, _ := strings.Cut(host, ":"); name != entry.Wildcard && gateway.ListenerTLS(listener).Enabled {
					names = append(names, strings.ToLower(name))
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
