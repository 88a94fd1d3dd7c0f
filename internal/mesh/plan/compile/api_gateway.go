package compile

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
)

// apiGateway serves the listeners of an api-gateway entry, with the routes that attach to them.
func (b *builder) apiGateway() {
	b.addLeaf(b.identity, b.identity, nil)
	gateway := entry.Get[*entry.APIGateway](b.settings.Entries, b.identity)
	if gateway == nil {
		b.warn("there is no api-gateway entry named %q", b.identity)
		return
	}
	byPort := map[int][]entry.APIGatewayListener{}
	for _, listener := range gateway.Listeners {
		byPort[listener.Port] = append(byPort[listener.Port], listener)
	}
	for _, port := range slices.Sorted(maps.Keys(byPort)) {
		listeners := byPort[port]
		handler, isRouted := b.tcpRouteHandler(gateway, listeners[0])
		if entry.IsHTTP(listeners[0].Protocol) {
			handler, isRouted = b.httpRouteHandler(gateway, listeners)
		}
		if !isRouted {
			b.warn("port %d is closed, since no route attaches to it", port)
			continue
		}
		handler.TLS = b.apiTLS(gateway, listeners)
		b.listenAsGateway(port, []plan.Handler{handler})
	}
}

// apiTLS returns the TLS of the listeners on one port, which all have it or all do not. A caller
// may ask for any of their hosts after the handshake, so the strictest settings apply to all.
func (b *builder) apiTLS(gateway *entry.APIGateway, listeners []entry.APIGatewayListener) *plan.ServerTLS {
	if !gateway.ListenerTLS(listeners[0]).Enabled {
		return nil
	}
	secure := &plan.ServerTLS{}
	for _, listener := range listeners {
		own := publicTLS(gateway.ListenerTLS(listener), nil).Options
		secure.Options = stricter(secure.Options, own)
		if len(listener.TLS.Certificates) == 0 {
			secure.Certificates = append(secure.Certificates, b.identity)
		}
		for _, reference := range listener.TLS.Certificates {
			secure.Certificates = append(secure.Certificates, b.addCertificate(reference.Key()))
		}
	}
	return secure
}

func stricter(a, b plan.TLSOptions) plan.TLSOptions {
	both := plan.TLSOptions{MinVersion: max(a.MinVersion, b.MinVersion), MaxVersion: cmp.Or(min(a.MaxVersion, b.MaxVersion), a.MaxVersion, b.MaxVersion)}
	if len(a.CipherSuites) == 0 || len(b.CipherSuites) == 0 {
		both.CipherSuites = slices.Concat(a.CipherSuites, b.CipherSuites)
		return both
	}
	both.CipherSuites = slices.DeleteFunc(slices.Clone(a.CipherSuites), func(suite uint16) bool { return !slices.Contains(b.CipherSuites, suite) })
	if len(both.CipherSuites) == 0 {
		both.MinVersion = tls.VersionTLS13 // an empty list would allow every suite of TLS 1.2
	}
	return both
}

// addCertificate puts a certificate entry in the plan, if it exists, and returns its key there.
func (b *builder) addCertificate(key entry.Key) string {
	name := "\x00" + key.ID()
	switch found := b.settings.Entries.Entry(key).(type) {
	case *entry.InlineCertificate:
		b.plan.Certificates[name] = &plan.Certificate{CertPEM: found.Certificate, KeyPEM: found.PrivateKey}
	case *entry.FileSystemCertificate:
		b.plan.Certificates[name] = &plan.Certificate{CertFile: found.Certificate, KeyFile: found.PrivateKey}
	default:
		b.warn("%s does not exist, so a listener cannot use it", key)
	}
	return name
}

// entriesOf returns the proxy's entries of one type, by name.
func entriesOf[T entry.Entry](entries entry.Set) (found []T) {
	for _, e := range entries {
		if typed, ok := e.(T); ok {
			found = append(found, typed)
		}
	}
	slices.SortFunc(found, func(a, b T) int { return strings.Compare(a.Head().Name, b.Head().Name) })
	return found
}

func attaches(parents []entry.ResourceReference, gateway *entry.APIGateway, listener entry.APIGatewayListener) bool {
	return slices.ContainsFunc(parents, func(parent entry.ResourceReference) bool { return parent.Selects(gateway.Name, listener) })
}

// tcpRouteHandler returns the handler of a TCP listener. Of several routes, the first by name wins.
func (b *builder) tcpRouteHandler(gateway *entry.APIGateway, listener entry.APIGatewayListener) (handler plan.Handler, isRouted bool) {
	for _, route := range entriesOf[*entry.TCPRoute](b.settings.Entries) {
		switch {
		case listener.Protocol != entry.TCP || len(route.Services) == 0 || !attaches(route.Parents, gateway, listener):
		case isRouted:
			b.warn("%s is not used on port %d, which has another", route.Key(), listener.Port)
		default:
			service := route.Services[0]
			u := b.apiUpstream(gateway, fmt.Sprintf("tcp-route:%s", route.Name), service.Name, plan.TCP, service.Limits)
			handler, isRouted = b.upstreamHandler(u), true
		}
	}
	return handler, isRouted
}

func (b *builder) apiUpstream(gateway *entry.APIGateway, key, service string, protocol plan.Protocol, limits *entry.UpstreamLimits) upstream {
	own, defaults := valueOr(limits, entry.UpstreamLimits{}), valueOr(gateway.Defaults, entry.UpstreamLimits{})
	u := b.gatewayUpstream(key, service, protocol)
	u.limits = limitsOf(&entry.UpstreamLimits{
		MaxConnections:        cmp.Or(own.MaxConnections, defaults.MaxConnections),
		MaxPendingRequests:    cmp.Or(own.MaxPendingRequests, defaults.MaxPendingRequests),
		MaxConcurrentRequests: cmp.Or(own.MaxConcurrentRequests, defaults.MaxConcurrentRequests),
	})
	u.passiveCheck = passiveCheckOf(cmp.Or(own.PassiveHealthCheck, defaults.PassiveHealthCheck))
	return u
}
