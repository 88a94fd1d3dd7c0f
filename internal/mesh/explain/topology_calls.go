package explain

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// The ways in which a source comes to call. A gateway's way is its kind.
const (
	ByUpstream    = "upstream"
	ByQuery       = "query" // an upstream that is a prepared query
	ByTransparent = "transparent"
	ByNative      = "native"
	ByPeer        = "peer"
)

// A call is one name that a source asks for.
type call struct {
	source   intention.Source
	by       string
	upstream model.Upstream
	proxy    *model.ProxyConfig // the settings of the first of from, or nil
	from     Listing            // the sidecars that offer it
}

// isImplied reports whether the source may call any service, and has not said that it calls this one.
func (c call) isImplied() bool { return c.by == ByTransparent || c.by == ByNative }

// to returns the call that a source with no need of upstreams makes to one service.
func (c call) to(service, peer string) call {
	w := walk{Question: Question{Destination: service, DestinationPeer: peer}}
	c.upstream, _ = w.findUpstream(c.proxy)
	c.upstream.DestinationName, c.upstream.DestinationPeer = service, peer
	return c
}

// declared returns the upstreams of a service's sidecars. If it can also call without one, open
// is such a call, with no destination.
func (s *survey) declared(service string) (calls []call, open *call, _ error) {
	found, err := s.mesh.MeshInstances(service, s.datacenter)
	if err != nil {
		return nil, nil, err
	}
	type key struct{ by, name, peer, datacenter string }
	places := map[key]int{}
	var registered, proxy *model.ProxyConfig
	for _, instance := range found.Instances {
		name := instance.Service.MeshName()
		if name == "" {
			continue // a terminating gateway, which makes no calls for the service
		}
		// Merging is costly, and a service's sidecars are mostly alike.
		if own := instance.Service.ProxyConfig(); registered == nil || !callAlike(own, registered) {
			registered, proxy = own, entry.MergeProxy(s.mesh.Entries(s.datacenter), instance.Service).ProxyConfig()
		}
		base := call{source: intention.Source{Name: name}, proxy: proxy, from: Listing{Partial: found.Partial}}
		if by := openBy(instance.Service, proxy); by != "" {
			if open == nil {
				open = new(base)
				open.by = by
			}
			open.from.Instances = append(open.from.Instances, instance)
		}
		for _, u := range proxy.Upstreams {
			if u.CentrallyConfigured || u.DestinationName == entry.Wildcard {
				continue
			}
			base.by, base.upstream = ByUpstream, u
			if u.DestinationType == model.UpstreamPreparedQuery {
				base.by = ByQuery
			}
			k := key{base.by, strings.ToLower(u.DestinationName), u.DestinationPeer, cmp.Or(u.Datacenter, s.datacenter)}
			if _, seen := places[k]; !seen {
				places[k], calls = len(calls), append(calls, base)
			}
			from := &calls[places[k]].from
			from.Instances = append(from.Instances, instance)
		}
	}
	return calls, open, nil
}

// callAlike reports whether two sidecars' registrations send traffic to the same places.
func callAlike(a, b *model.ProxyConfig) bool {
	return a.Mode == b.Mode && a.MeshGateway == b.MeshGateway && reflect.DeepEqual(a.Upstreams, b.Upstreams)
}

// openBy returns the way in which an instance can call any service, or "".
func openBy(service *model.Service, proxy *model.ProxyConfig) string {
	switch {
	case service.Kind != model.KindConnectProxy:
		return ByNative
	case proxy.Mode == model.ProxyModeTransparent:
		return ByTransparent
	}
	return ""
}

// asksFor reports whether a call is to a name in this datacenter, or in a peer.
func (s *survey) asksFor(c call, service, peer string) bool {
	u := c.upstream
	return c.by != ByQuery && strings.EqualFold(u.DestinationName, service) && u.DestinationPeer == peer &&
		cmp.Or(u.Datacenter, s.datacenter) == s.datacenter
}

func gatewayCall(link model.GatewayService) call {
	upstream := model.Upstream{DestinationName: link.Service.Name}
	if link.Protocol == entry.TCP {
		upstream.Config = map[string]any{"protocol": entry.TCP}
	}
	return call{source: intention.Source{Name: link.Gateway.Name}, by: link.GatewayKind, upstream: upstream}
}

// gatewayCalls returns one call for each gateway and service among the links that are wanted.
func (s *survey) gatewayCalls(wanted func(model.GatewayService) bool) (calls []call) {
	seen := map[[3]string]bool{}
	for _, link := range s.mesh.GatewayLinks() {
		key := [3]string{link.GatewayKind, link.Gateway.Name, strings.ToLower(link.Service.Name)}
		if wanted(link) && !seen[key] {
			seen[key], calls = true, append(calls, gatewayCall(link))
		}
	}
	return calls
}

func (s *survey) callsFrom(service string) ([]call, error) {
	calls, open, err := s.declared(service)
	if err != nil {
		return nil, err
	}
	if open != nil {
		declared := calls
		imply := func(name, peer string) {
			if !slices.ContainsFunc(declared, func(c call) bool { return s.asksFor(c, name, peer) }) {
				calls = append(calls, open.to(name, peer))
			}
		}
		seen := map[string]bool{strings.ToLower(service): true}
		for _, name := range slices.Concat(s.mesh.Services(), s.mesh.IntendedBy(open.source.Name)) {
			if !seen[strings.ToLower(name)] {
				seen[strings.ToLower(name)] = true
				imply(name, "")
			}
		}
		if open.by == ByTransparent { // a native service trusts only its own cluster
			for _, imported := range s.mesh.Imports() {
				imply(imported.Name, imported.Peer)
			}
		}
	}
	return append(calls, s.gatewayCalls(func(link model.GatewayService) bool { return strings.EqualFold(link.Gateway.Name, service) })...), nil
}

// callsTo returns the calls that may end at a service.
func (s *survey) callsTo(service string) (calls []call, _ error) {
	leading := map[string]bool{}
	for _, name := range s.mesh.LeadingTo(service) {
		leading[strings.ToLower(name)] = true
	}
	for _, source := range s.mesh.Services() {
		declared, open, err := s.declared(source)
		if err != nil {
			return nil, err
		}
		direct := strings.EqualFold(source, service)
		for _, c := range declared {
			if name := c.upstream.DestinationName; leading[strings.ToLower(name)] && s.asksFor(c, name, "") {
				calls, direct = append(calls, c), direct || strings.EqualFold(name, service)
			}
		}
		if open != nil && !direct {
			calls = append(calls, open.to(service, ""))
		}
	}
	gateways := s.gatewayCalls(func(link model.GatewayService) bool {
		return leading[strings.ToLower(link.Service.Name)] && link.GatewayKind != model.KindTerminatingGateway
	})
	return slices.Concat(calls, gateways, s.peerCalls(service)), nil
}

// peerCalls returns a call for each of a peer's services that an intention names, and one from *
// for the rest of each peer that the service is exported to.
func (s *survey) peerCalls(service string) (calls []call) {
	rules, _ := s.mesh.Rules(service, s.datacenter) // one that cannot be read names nobody
	add := func(source intention.Source, name string) {
		calls = append(calls, call{source: source, by: ByPeer, upstream: model.Upstream{DestinationName: name}})
	}
	exportedAs := map[string]string{}
	for _, export := range s.mesh.ExportsAnsweredBy(service) {
		for _, peer := range export.Peers {
			exportedAs[peer] = cmp.Or(exportedAs[peer], export.Service)
			add(intention.Source{Name: intention.Wildcard, Peer: peer}, export.Service)
		}
	}
	seen := map[intention.Source]bool{}
	for _, i := range rules.Intentions {
		concerns := i.Destination != intention.Wildcard || exportedAs[i.Peer] != ""
		if i.Peer != "" && i.Name != intention.Wildcard && concerns && !seen[i.Source()] {
			seen[i.Source()] = true
			add(i.Source(), cmp.Or(exportedAs[i.Peer], service))
		}
	}
	return calls
}
