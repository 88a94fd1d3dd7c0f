package compile

import (
	"cmp"
	"net/netip"
	"strconv"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

const loopback = "127.0.0.1"

func (b *builder) sidecar() {
	b.addLeaf(b.identity, b.identity, nil)
	b.inbound()
	for _, path := range b.proxy.Expose.Paths {
		b.expose(path)
	}
	for _, upstream := range b.proxy.Upstreams {
		b.listenFor(upstream)
	}
	if b.isTransparent() {
		b.transparent()
	}
}

func (b *builder) isTransparent() bool { return b.proxy.Mode == model.ProxyModeTransparent }

// inbound adds the listener for mesh traffic, unless the proxy has no port and so only calls others.
func (b *builder) inbound() {
	listener := &plan.Listener{Role: plan.Inbound, MaxConnections: max(b.config.MaxInboundConnections, 0)}
	switch port := cmp.Or(b.config.BindPort, b.Service.DefaultPort()); {
	case port > 0:
		listener.Network, listener.Address = "tcp", model.JoinHostPort(b.bindAddress(), port)
	case b.Service.SocketPath != "":
		listener.Network, listener.Address = "unix", b.Service.SocketPath
	default:
		return
	}
	protocol, application := b.ownProtocol(), b.application()
	if b.isPermissive() && b.proxy.LocalServicePort > 0 {
		plain := b.handler(b.identity, plan.TCP, routeTo(b.addLocalCluster("local:plain", plan.TCP, application)))
		plain.Match.Port = b.proxy.LocalServicePort
		listener.Transparent, listener.Handlers = true, []plan.Handler{plain}
	}
	route := routeTo(b.addLocalCluster("local", protocol, application))
	if protocol.IsHTTP() {
		route.Timeout, route.IdleTimeout = milliseconds(b.config.LocalRequestTimeoutMs), milliseconds(b.config.LocalIdleTimeoutMs)
	}
	listener.Handlers = append(listener.Handlers, b.meshHandler(b.identity, b.settings, protocol, route))
	b.plan.Listeners["inbound"] = listener
}

func (b *builder) bindAddress() string {
	return cmp.Or(b.config.BindAddress, b.Service.Address, "0.0.0.0")
}

// isPermissive reports whether callers outside the mesh may reach the application's own port.
// Only a transparent proxy stands in front of that port.
func (b *builder) isPermissive() bool {
	var mode string
	if own := entry.Get[*entry.ServiceDefaults](b.settings.Entries, b.identity); own != nil {
		mode = own.MutualTLSMode
	}
	if global := entry.Get[*entry.ProxyDefaults](b.settings.Entries, entry.Global); global != nil {
		mode = cmp.Or(mode, global.MutualTLSMode)
	}
	return mode == entry.MutualTLSPermissive && b.isTransparent()
}

// application returns where the proxy's application listens, which may be nowhere.
func (b *builder) application() []plan.Endpoint {
	switch {
	case b.config.LocalServiceAddress != "":
		return []plan.Endpoint{{Network: "tcp", Address: b.config.LocalServiceAddress, Weight: 1}}
	case b.proxy.LocalServiceSocketPath != "":
		return []plan.Endpoint{{Network: "unix", Address: b.proxy.LocalServiceSocketPath, Weight: 1}}
	case b.proxy.LocalServicePort > 0:
		return b.applicationAt(b.proxy.LocalServicePort)
	}
	return nil
}

func (b *builder) applicationAt(port int) []plan.Endpoint {
	return []plan.Endpoint{{Network: "tcp", Address: model.JoinHostPort(cmp.Or(b.proxy.LocalServiceAddress, loopback), port), Weight: 1}}
}

func (b *builder) addLocalCluster(key string, protocol plan.Protocol, endpoints []plan.Endpoint) string {
	b.plan.Endpoints[key] = endpoints
	b.plan.Clusters[key] = &plan.Cluster{
		Service: b.identity, Protocol: protocol,
		Targets:        []plan.Target{{Service: b.identity, Endpoints: key}},
		ConnectTimeout: cmp.Or(milliseconds(b.config.LocalConnectTimeoutMs), chain.DefaultConnectTimeout),
	}
	return key
}

// expose adds a listener that lets one path through without TLS or intentions.
func (b *builder) expose(path model.ExposePath) {
	key := "exposed:" + strconv.Itoa(path.ListenerPort)
	protocol := cmp.Or(b.protocolOf(path.Protocol), plan.HTTP)
	if path.Path == "" || !protocol.IsHTTP() {
		b.warn("port %d is not exposed: it needs a path and an HTTP protocol", path.ListenerPort)
		return
	}
	route := routeTo(b.addLocalCluster(key, protocol, b.applicationAt(cmp.Or(path.LocalPathPort, b.proxy.LocalServicePort))))
	route.Match.Path = plan.TextMatch{Is: plan.Exact, Text: path.Path}
	handler := b.handler(b.identity, protocol, route)
	if path.ParsedFromCheck {
		handler.Match.Sources = b.checkSources()
	}
	b.plan.Listeners[key] = &plan.Listener{
		Role: plan.Exposed, Network: "tcp", Address: model.JoinHostPort(b.bindAddress(), path.ListenerPort),
		Handlers: []plan.Handler{handler},
	}
}

// checkSources are the only callers of a check's path, since nobody asked to open it to all.
func (b *builder) checkSources() []netip.Prefix {
	sources := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	// A probe of one of this machine's own addresses comes from that address.
	for _, ip := range parseAddresses(append([]string{b.Service.Address}, b.CheckSources...)) {
		sources = append(sources, netip.PrefixFrom(ip, ip.BitLen()))
	}
	return sources
}

// listenFor adds the listener of an upstream that has a port or a socket.
func (b *builder) listenFor(registered model.Upstream) {
	listener := &plan.Listener{Role: plan.Outbound}
	switch {
	case registered.LocalBindSocketPath != "":
		listener.Network, listener.Address = "unix", registered.LocalBindSocketPath
		mode, err := strconv.ParseUint(cmp.Or(registered.LocalBindSocketMode, "0"), 8, 12)
		if err != nil {
			b.warn("%s is not opened: its mode %.20q is not in octal", listener.Address, registered.LocalBindSocketMode)
			return
		}
		listener.SocketMode = uint32(mode)
	case registered.LocalBindPort > 0:
		listener.Network, listener.Address = "tcp", model.JoinHostPort(registered.BindAddress(), registered.LocalBindPort)
	case registered.CentrallyConfigured || b.Service.ID != "":
		return // only a program without a proxy, and so without an ID, wants one with no socket
	}
	key := "upstream:" + cmp.Or(listener.Address, registered.DestinationName)
	listener.Handlers = []plan.Handler{b.upstreamHandler(b.upstreamOf(key, registered))}
	b.plan.Listeners[key] = listener
}

func routeTo(cluster string) plan.Route {
	return plan.Route{Splits: []plan.Split{{Weight: 1, Cluster: cluster}}}
}
