package compile

import (
	"cmp"
	"maps"
	"slices"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// listenAsGateway adds a listener on each of the gateway's addresses. A port of zero leaves each
// address its own.
func (b *builder) listenAsGateway(port int, handlers []plan.Handler) {
	for _, bind := range b.gatewayAddresses() {
		if bind.Port = cmp.Or(port, bind.Port); bind.Port == 0 {
			b.warn("the gateway has no port to listen on")
			continue
		}
		address := model.JoinHostPort(cmp.Or(bind.Address, "0.0.0.0"), bind.Port)
		b.plan.Listeners["gateway:"+address] = &plan.Listener{Role: plan.Gateway, Network: "tcp", Address: address, Handlers: handlers}
	}
}

func (b *builder) gatewayAddresses() (addresses []model.ServiceAddress) {
	if !b.config.EnvoyGatewayNoDefaultBind {
		addresses = append(addresses, model.ServiceAddress{Address: b.Service.Address, Port: b.Service.DefaultPort()})
	}
	if b.config.EnvoyGatewayBindTaggedAddresses {
		addresses = slices.AppendSeq(addresses, maps.Values(b.Service.TaggedAddresses))
	}
	for _, address := range b.config.EnvoyGatewayBindAddresses {
		addresses = append(addresses, model.ServiceAddress(address))
	}
	return addresses
}

// gatewayUpstream is a service behind a listener of an ingress or API gateway.
func (b *builder) gatewayUpstream(key, service string, listener plan.Protocol) upstream {
	u := upstream{key: key, request: chain.Request{Service: service, Datacenter: b.Datacenter}}
	u.request.MeshGateway = b.gatewayMode
	u.defaultTimeout = milliseconds(b.config.ConnectTimeoutMs)
	if !listener.IsHTTP() {
		u.request.Protocol = entry.TCP
	}
	return u
}

// publicLeaf is the key of the leaf that a gateway shows to callers outside the mesh. It is apart
// from the gateway's own, so that a host name that cannot be signed for stops nothing else.
// No service's name has a NUL.
const publicLeaf = "\x00public"

func publicTLS(config entry.GatewayTLSConfig, certificates []string) *plan.ServerTLS {
	return &plan.ServerTLS{Certificates: certificates, Options: tlsOptions(config.TLSMinVersion, config.TLSMaxVersion, config.CipherSuites)}
}

// subsetsOf returns a service's subsets in order, after the unnamed one.
func subsetsOf(resolver *entry.ServiceResolver) []string {
	return append([]string{""}, slices.Sorted(maps.Keys(resolver.Subsets))...)
}

// resolverOf returns a service's resolver, or an empty one.
func resolverOf(entries entry.Source, service string) *entry.ServiceResolver {
	return cmp.Or(entry.Get[*entry.ServiceResolver](entries, service), &entry.ServiceResolver{})
}

// subsetCluster adds the cluster with which a gateway reaches one subset, and returns it.
func (b *builder) subsetCluster(address chain.Address, resolver *entry.ServiceResolver, endpoints []plan.Endpoint) (string, *plan.Cluster) {
	key := address.Datacenter + "/" + address.Subset + "/" + address.Service
	b.plan.Endpoints[key] = endpoints
	b.plan.Clusters[key] = &plan.Cluster{
		Service: address.Service, Protocol: plan.TCP,
		Targets:        []plan.Target{{Service: address.Service, Datacenter: address.Datacenter, Endpoints: key}},
		ConnectTimeout: cmp.Or(resolver.ConnectTimeout, milliseconds(b.config.ConnectTimeoutMs), chain.DefaultConnectTimeout),
	}
	return key, b.plan.Clusters[key]
}
