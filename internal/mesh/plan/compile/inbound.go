package compile

import (
	"cmp"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/mesh/plan"
)

// meshHandler returns a handler that takes mesh traffic in a service's name, and judges it by the
// service's intentions.
func (b *builder) meshHandler(service string, settings Settings, protocol plan.Protocol, route plan.Route) plan.Handler {
	rules := intention.RulesFor(settings.Entries, service, settings.DefaultAllow)
	b.plan.Policies[service] = &plan.Policy{
		Rules: rules, Peers: consumersOf(settings.Peering.Exports), Normalization: intention.NormalizationOf(b.settings.Entries),
	}
	for _, name := range rules.Providers() {
		b.addJWTProvider(settings.Entries, name)
	}
	incoming, _ := b.mesh.TLSSides()
	handler := b.handler(service, protocol, route)
	handler.Policy = service
	handler.TLS = &plan.ServerTLS{
		Certificates: []string{service}, Mutual: true,
		Options: tlsOptions(incoming.TLSMinVersion, incoming.TLSMaxVersion, incoming.CipherSuites),
	}
	if protocol.IsHTTP() {
		handler.HTTP.Underscores = b.mesh.Normalization().HeadersWithUnderscoresAction
	}
	return handler
}

// handler returns a handler without TLS whose routes, if any, are for every host.
func (b *builder) handler(service string, protocol plan.Protocol, routes ...plan.Route) plan.Handler {
	handler := plan.Handler{Service: service, Protocol: protocol, HandshakeTimeout: milliseconds(b.config.HandshakeTimeoutMs)}
	if len(routes) > 0 {
		handler.Hosts = []plan.VirtualHost{{Domains: []string{"*"}, Routes: routes}}
	}
	if protocol.IsHTTP() {
		handler.HTTP = plan.HTTPOptions{
			MaxHeaderBytes: max(b.config.MaxRequestHeadersKB, 0) << 10,
			OmitClientCert: b.mesh != nil && b.mesh.HTTP != nil && b.mesh.HTTP.SanitizeXForwardedClientCert,
			Normalization:  intention.NormalizationOf(b.settings.Entries),
		}
	}
	return handler
}

func (b *builder) addJWTProvider(entries entry.Source, name string) {
	provider := entry.Get[*entry.JWTProvider](entries, name)
	if provider == nil {
		b.warn("jwt-provider %q does not exist, so requests that need it are refused", name)
		return
	}
	if b.plan.Proxy.JWTProviders == nil {
		b.plan.Proxy.JWTProviders = map[string]*entry.JWTProvider{}
	}
	b.plan.Proxy.JWTProviders[name] = provider
}

// protocolOf reads a protocol from a free-form Config, where nothing has checked it. It returns
// "" for none.
func (b *builder) protocolOf(text string) plan.Protocol {
	protocol := plan.Protocol(strings.ToLower(text))
	if protocol != "" && protocol != plan.TCP && !protocol.IsHTTP() {
		b.warn("the protocol %.40q is ignored: it must be tcp, http, http2 or grpc", text)
		return ""
	}
	return protocol
}

// ownProtocol is what the proxy's application speaks.
func (b *builder) ownProtocol() plan.Protocol {
	return cmp.Or(b.protocolOf(b.config.Protocol), plan.Protocol(entry.Protocol(b.settings.Entries, b.identity)))
}
