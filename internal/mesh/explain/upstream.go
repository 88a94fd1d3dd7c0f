package explain

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

const sidecarBlock = "connect { sidecar_service {} }"

// checkUpstream finds the proxy by which the source calls, and what it has been told of the destination.
func (w *walk) checkUpstream() error {
	if w.SourcePeer != "" {
		return w.checkExport()
	}
	found, err := w.world.MeshInstances(w.Source, w.Datacenter)
	if err != nil {
		return err
	}
	var offering []model.Instance
	var offered string
	var others []string
	sidecars := 0
	for _, instance := range found.Instances {
		switch {
		case instance.Service.MeshName() != w.Source:
			continue
		case instance.Service.Kind != model.KindConnectProxy:
			w.ok("%s is mesh-native, and needs no upstream", w.Source)
			return nil
		}
		sidecars++
		proxy := entry.MergeProxy(w.world.Entries(w.Datacenter), instance.Service).ProxyConfig()
		upstream, where := w.findUpstream(proxy)
		if where == "" {
			others = append(others, upstreamNames(proxy)...)
			continue
		}
		if offering = append(offering, instance); offered == "" {
			offered = where
			w.useUpstream(upstream, proxy)
		}
	}
	switch {
	case sidecars == 0:
		return w.checkSourceWithoutSidecar(found.Partial)
	case len(offering) == 0:
		slices.Sort(others)
		return w.wrongUnless(found.Partial, muster("services", "register", "FILE"),
			"The sidecar of %s has no upstream for %s (it has: %s). Add one to its proxy block: upstreams = [{ destination_name = %q, local_bind_port = PORT }]",
			w.Source, w.Destination, cmp.Or(list(slices.Compact(others)), "none"), w.Destination)
	}
	running := slices.DeleteFunc(slices.Clone(offering), func(i model.Instance) bool { return proxyFault(i) != nil })
	if len(running) == 0 {
		return w.wrongUnless(found.Partial, startProxy(offering[0]), "The sidecar of %s is not running: %s", w.Source, describeFault(offering[0], proxyFault(offering[0])))
	}
	w.ok("%s reaches %s %s (on %d of %d sidecars)", w.Source, w.Destination, offered, len(running), sidecars)
	return nil
}

// findUpstream returns a proxy's upstream for the destination and where it is offered, or "" for none.
func (w *walk) findUpstream(proxy *model.ProxyConfig) (model.Upstream, string) {
	var central model.Upstream
	// Sorted so that this cluster's service comes before a peer's of the same name.
	byPeer := func(a, b model.Upstream) int { return strings.Compare(a.DestinationPeer, b.DestinationPeer) }
	for _, u := range slices.SortedStableFunc(slices.Values(proxy.Upstreams), byPeer) {
		switch {
		case u.DestinationName != w.Destination || u.DestinationType == model.UpstreamPreparedQuery:
		case w.DestinationPeer != "" && u.DestinationPeer != w.DestinationPeer:
		case u.LocalBindSocketPath != "":
			return u, "at " + u.LocalBindSocketPath
		case u.LocalBindPort > 0:
			return u, "at " + listenAddress(u)
		case u.DestinationPeer == w.DestinationPeer:
			central = u
		}
	}
	if proxy.Mode == model.ProxyModeTransparent {
		return central, "through its transparent proxy"
	}
	return central, ""
}

func listenAddress(u model.Upstream) string {
	if ip, err := netip.ParseAddr(u.BindAddress()); err == nil {
		return netip.AddrPortFrom(ip, uint16(u.LocalBindPort)).String()
	}
	return fmt.Sprintf("%s:%d", u.BindAddress(), u.LocalBindPort)
}

// useUpstream takes over the settings that change where an upstream's traffic goes.
func (w *walk) useUpstream(u model.Upstream, proxy *model.ProxyConfig) {
	w.DestinationPeer = cmp.Or(w.DestinationPeer, u.DestinationPeer)
	w.upstream.Datacenter = cmp.Or(u.Datacenter, w.Datacenter)
	w.upstream.MeshGateway = cmp.Or(u.MeshGateway.Mode, proxy.MeshGateway.Mode)
	w.upstream.Protocol = protocolIn(u.Config)
}

func upstreamNames(proxy *model.ProxyConfig) (names []string) {
	for _, u := range proxy.Upstreams {
		switch {
		case u.DestinationType == model.UpstreamPreparedQuery:
			names = append(names, "the query "+u.DestinationName)
		case !u.CentrallyConfigured:
			names = append(names, u.DestinationName)
		}
	}
	return names
}

func (w *walk) checkSourceWithoutSidecar(partial bool) error {
	own, err := w.world.Instances(w.Source, w.Datacenter)
	switch {
	case err != nil:
		return err
	case len(own.Instances) == 0:
		return w.wrongUnless(partial || own.Partial, muster("services", "register", "FILE"),
			"%s is not registered in %s. Register it, with %s", w.Source, w.Datacenter, sidecarBlock)
	case own.Instances[0].Service.IsGateway():
		kind := own.Instances[0].Service.Kind
		w.add(Unknown, muster("config", "read", "-kind", kind, "-name", w.Source), "%s is a gateway, whose listeners and routes decide what it offers", w.Source)
		return nil
	}
	return w.wrongUnless(partial, muster("services", "register", "FILE"), "%s has no sidecar. Add %s to its definition", w.Source, sidecarBlock)
}

// proxyFault returns a failing check that shows a proxy itself to be down, or nil. A proxy still
// makes calls while its agent or its application is unhealthy.
func proxyFault(proxy model.Instance) *model.Check {
	for _, check := range proxy.Checks {
		if check.Status == model.Critical && check.ServiceID != "" && check.Type != "alias" && check.Type != "maintenance" {
			return check
		}
	}
	return nil
}

func startProxy(proxy model.Instance) string {
	return muster("connect", "proxy", "-proxy-id", proxy.Service.ID)
}

func describeFault(i model.Instance, check *model.Check) string {
	text := fmt.Sprintf("on %s, the check %q of %s is %s", i.Node.Name, check.Name, i.Service.ID, check.Status)
	if check.Output != "" {
		text += fmt.Sprintf(" (%.200q)", check.Output)
	}
	return text
}

// protocolIn returns the protocol that a proxy's or an upstream's Config sets, or "".
func protocolIn(config map[string]any) string {
	for key, value := range config {
		if protocol, ok := value.(string); ok && strings.EqualFold(key, "protocol") {
			return strings.ToLower(protocol)
		}
	}
	return ""
}
