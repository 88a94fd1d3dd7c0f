package op

import (
	"slices"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
	"muster/internal/state"
)

// ProxyRequest names the proxies of a service, or a gateway.
type ProxyRequest struct {
	Kind    string
	Service string
	// Datacenter is the proxy's own.
	Datacenter string
}

// ProxySettings is what configures them, apart from their upstreams' chains.
type ProxySettings struct {
	Entries []*entry.Record
	// DefaultAllow decides where no intention does.
	DefaultAllow bool
	Peering      model.ProxyPeering
}

// GetProxySettings reads a proxy's entries together, so that it never has an intention or a route
// without the provider or certificate that it names. Whoever may act as the service gets them all.
var GetProxySettings = read(Read[ProxyRequest, ProxySettings]{
	Name: "Proxy.Settings",
	Topics: func(s *state.Snapshot, q ProxyRequest) []state.Topic {
		_, ofPeers := proxyPeering(s, q)
		return slices.Concat(proxyEntries(s, q).Topics(), ofPeers, []state.Topic{state.IntentionDefaultTopic()})
	},
	Allow: func(rights *acl.Rights, q ProxyRequest) error {
		return rights.Require(acl.Service, q.Service, acl.Write)
	},
	RunAs: func(s *state.Snapshot, rights *acl.Rights, q ProxyRequest) (ProxySettings, bool, error) {
		err := allowReadOfStored(rights, s, q.Service, entry.KindServiceDefaults, entry.KindServiceResolver,
			entry.KindServiceIntentions, entry.KindIngressGateway, entry.KindTerminatingGateway)
		if err != nil {
			return ProxySettings{}, false, err
		}
		entries := proxyEntries(s, q)
		// The entry is found in any case, but its private keys are only for the holder of its own name.
		if gateway := entry.Get[*entry.APIGateway](s.Entries(), q.Service); gateway != nil && q.Kind == model.KindAPIGateway {
			if err := rights.Require(acl.Service, gateway.Name, acl.Write); err != nil {
				return ProxySettings{}, false, err
			}
		}
		records, filtered := visible(entries.Records(), func(r *entry.Record) bool {
			return r.Key().Kind != entry.KindServiceResolver || q.Kind != model.KindMeshGateway || entry.AllowRead(rights, r.Key()) == nil
		})
		settings := ProxySettings{Entries: records, DefaultAllow: s.AllowsByDefault(rights.Defaults().Allow)}
		settings.Peering, _ = proxyPeering(s, q)
		exports, hidden := visible(settings.Peering.Exports, func(e model.GatewayExport) bool {
			return q.Kind != model.KindMeshGateway || rights.Allows(acl.Service, e.Service, acl.Read)
		})
		settings.Peering.Exports = exports
		return settings, filtered || hidden, s.RequireMesh()
	},
})

// proxyEntries returns a reader that has looked up every entry that a proxy needs.
func proxyEntries(s *state.Snapshot, q ProxyRequest) *state.EntryReader {
	entries := s.Entries()
	own := func(kind entry.Kind) entry.Key { return entry.Key{Kind: kind, Name: q.Service} }
	entries.Record(entry.Key{Kind: entry.KindProxyDefaults, Name: entry.Global})
	entries.Record(entry.Key{Kind: entry.KindMesh, Name: entry.MeshName})
	entries.Record(own(entry.KindServiceDefaults))
	switch q.Kind {
	case model.KindConnectProxy:
		entries.Record(own(entry.KindServiceResolver)) // for a terminating gateway that stands in for one
		for _, name := range intention.RulesFor(entries, q.Service, false).Providers() {
			entries.Record(entry.Key{Kind: entry.KindJWTProvider, Name: name})
		}
	case model.KindMeshGateway:
		entries.OfKind(entry.KindServiceResolver)
	case model.KindIngressGateway:
		entries.Record(own(entry.KindIngressGateway))
	case model.KindTerminatingGateway:
		entries.Record(own(entry.KindTerminatingGateway))
	case model.KindAPIGateway:
		lookUpAPIGateway(entries, own(entry.KindAPIGateway))
	}
	return entries
}

func lookUpAPIGateway(entries *state.EntryReader, key entry.Key) {
	gateway := entries.Record(key)
	if gateway == nil {
		return
	}
	entries.Referrers(key, entry.KindTCPRoute)
	for _, record := range append(entries.Referrers(key, entry.KindHTTPRoute), gateway) {
		for _, named := range record.Entry().References() {
			switch named.Kind {
			case entry.KindJWTProvider, entry.KindInlineCertificate, entry.KindFileSystemCertificate:
				entries.Record(named)
			}
		}
	}
}
