package state

import (
	"maps"
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

func linkOf(gateway entry.Entry, service string) model.GatewayService {
	head := gateway.Head()
	return model.GatewayService{
		Gateway: model.CompoundName{Name: head.Name}, GatewayKind: string(head.Kind), Service: model.CompoundName{Name: service},
	}
}

// expandWildcard replaces the link to * with one for each candidate that has none of its own.
func expandWildcard(links []model.GatewayService, candidates func() []string) []model.GatewayService {
	at := slices.IndexFunc(links, func(link model.GatewayService) bool { return link.Service.Name == entry.Wildcard })
	if at < 0 {
		return links
	}
	wild, linked := links[at], map[string]bool{}
	for _, link := range links {
		linked[fold(link.Service.Name)] = true
	}
	links = slices.Delete(links, at, at+1)
	for _, name := range candidates() {
		if !linked[fold(name)] {
			linked[fold(name)] = true
			wild.Service.Name, wild.FromWildcard = name, true
			links = append(links, wild)
		}
	}
	return links
}

func (r *gatewayReader) terminatingServices(e *entry.TerminatingGateway) (links []model.GatewayService) {
	for _, service := range e.Services {
		link := linkOf(e, service.Name)
		link.CAFile, link.CertFile, link.KeyFile, link.SNI = service.CAFile, service.CertFile, service.KeyFile, service.SNI
		links = append(links, link)
	}
	return expandWildcard(links, func() []string {
		r.others = append(r.others, ServiceNamesTopic(), MeshNamesTopic())
		names := slices.Sorted(maps.Keys(r.state.ServiceNames()))
		for _, record := range r.OfKind(entry.KindServiceDefaults) {
			names = append(names, record.Key().Name)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !r.state.isOutsideMesh(name) })
	})
}

func (r *gatewayReader) ingressServices(e *entry.IngressGateway) (all []model.GatewayService) {
	for _, listener := range e.Listeners {
		var links []model.GatewayService
		for _, service := range listener.Services {
			link := linkOf(e, service.Name)
			link.Port, link.Protocol, link.Hosts = listener.Port, listener.Protocol, service.Hosts
			links = append(links, link)
		}
		all = append(all, expandWildcard(links, func() []string { return r.speakersOf(listener.Protocol) })...)
	}
	return all
}

// speakersOf returns the services with a protocol that have a proxy or native instance.
func (r *gatewayReader) speakersOf(protocol string) (names []string) {
	r.others = append(r.others, MeshNamesTopic(), EntryKindTopic(entry.KindServiceDefaults), EntryKindTopic(entry.KindProxyDefaults))
	for name, ips := range virtualIPs.scan(r.state, "") {
		if byMeshName.has(r.state, name) && entry.Protocol(storedEntries{r.state}, name) == protocol {
			names = append(names, ips.Service)
		}
	}
	return names
}

// routedServices returns the services of the routes that attach to an API gateway.
func (r *gatewayReader) routedServices(e *entry.APIGateway) (links []model.GatewayService) {
	for _, listener := range e.Listeners {
		kind := entry.KindTCPRoute
		if entry.IsHTTP(listener.Protocol) {
			kind = entry.KindHTTPRoute
		}
		linked := map[string]bool{}
		for _, route := range r.Referrers(e.Key(), kind) {
			if !slices.ContainsFunc(parentsOf(route.Entry()), func(p entry.ResourceReference) bool { return p.Selects(e.Name, listener) }) {
				continue
			}
			for _, name := range referencedServices(route.Entry()) {
				if !linked[fold(name)] {
					linked[fold(name)] = true
					link := linkOf(e, name)
					link.Port, link.Protocol = listener.Port, listener.Protocol
					links = append(links, link)
				}
			}
		}
	}
	return links
}

func parentsOf(route entry.Entry) []entry.ResourceReference {
	if http, ok := route.(*entry.HTTPRoute); ok {
		return http.Parents
	}
	return route.(*entry.TCPRoute).Parents
}

func referencedServices(e entry.Entry) (names []string) {
	for _, key := range e.References() {
		if key == entry.ServiceKey(key.Name) {
			names = append(names, key.Name)
		}
	}
	return names
}
