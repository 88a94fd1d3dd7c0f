package compile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// httpRouteHandler returns the one handler of the HTTP listeners on a port.
func (b *builder) httpRouteHandler(gateway *entry.APIGateway, listeners []entry.APIGatewayListener) (_ plan.Handler, isRouted bool) {
	handler := b.handler("", plan.Protocol(listeners[0].Protocol))
	// A listener owns its host even with no route, so that a wider one's policy never applies there.
	hosts := map[string][]plan.Route{}
	for _, listener := range listeners {
		hosts[hostOfListener(listener)] = nil
	}
	for _, listener := range listeners {
		if kilobytes := valueOr(listener.MaxRequestHeadersKB, 0); kilobytes > 0 {
			handler.HTTP.MaxHeaderBytes = int(kilobytes) << 10
		}
		for _, route := range entriesOf[*entry.HTTPRoute](b.settings.Entries) {
			domains := domainsOf(route, listener, listeners)
			if !attaches(route.Parents, gateway, listener) || len(domains) == 0 {
				continue
			}
			isRouted = true
			routes := b.httpRoutes(gateway, listener, route)
			for _, domain := range domains {
				if b.charge(routes) {
					hosts[domain] = append(hosts[domain], routes...)
				}
			}
		}
	}
	for _, domain := range slices.Sorted(maps.Keys(hosts)) {
		slices.SortStableFunc(hosts[domain], byPrecedence)
		handler.Hosts = append(handler.Hosts, plan.VirtualHost{Domains: []string{domain}, Routes: hosts[domain]})
	}
	return handler, isRouted
}

func hostOfListener(listener entry.APIGatewayListener) string {
	return strings.ToLower(cmp.Or(listener.Hostname, entry.Wildcard))
}

// domainsOf returns the hosts that a route serves on one of a port's listeners: those that both
// cover, and that no narrower listener covers.
func domainsOf(route *entry.HTTPRoute, listener entry.APIGatewayListener, onPort []entry.APIGatewayListener) (domains []string) {
	own := hostOfListener(listener)
	if len(route.Hostnames) == 0 {
		return []string{own}
	}
	for _, name := range route.Hostnames {
		name = strings.ToLower(name)
		isTaken := slices.ContainsFunc(onPort, func(other entry.APIGatewayListener) bool {
			host := hostOfListener(other)
			return host != own && covers(own, host) && covers(host, name)
		})
		switch {
		case isTaken:
		case covers(own, name):
			domains = append(domains, name)
		case covers(name, own):
			domains = append(domains, own)
		}
	}
	slices.Sort(domains)
	return slices.Compact(domains)
}

// covers reports whether every host that matches narrow also matches wide.
func covers(wide, narrow string) bool {
	suffix, isPattern := strings.CutPrefix(wide, entry.Wildcard)
	return wide == narrow || isPattern && strings.HasSuffix(narrow, suffix)
}

// byPrecedence orders routes as the Kubernetes Gateway API does, which Consul follows. A stable
// sort leaves ties in the order of their entries' names, and of their rules.
func byPrecedence(a, b plan.Route) int {
	return cmp.Or(
		cmp.Compare(pathRank(b.Match.Path), pathRank(a.Match.Path)),
		cmp.Compare(len(b.Match.Path.Text), len(a.Match.Path.Text)),
		cmp.Compare(len(b.Match.Methods), len(a.Match.Methods)),
		cmp.Compare(len(b.Match.Headers), len(a.Match.Headers)),
		cmp.Compare(len(b.Match.Query), len(a.Match.Query)),
	)
}

// pathRank puts an expression before a prefix, since a prefix of "/" would hide it.
func pathRank(path plan.TextMatch) int {
	switch path.Is {
	case plan.Exact:
		return 2
	case plan.Regex:
		return 1
	}
	return 0
}
