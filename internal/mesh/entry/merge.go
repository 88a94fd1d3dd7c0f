package entry

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

// MergeProxy returns a proxy or gateway with what its registration leaves out taken from
// its service-defaults, and then from proxy-defaults. Any other service is returned as it is.
func MergeProxy(src Source, service *model.Service) *model.Service {
	if service.Kind == "" {
		return service
	}
	global, own := Get[*ProxyDefaults](src, Global), Get[*ServiceDefaults](src, service.MeshIdentity())
	if global == nil && own == nil {
		return service
	}
	global, own = cmp.Or(global, &ProxyDefaults{}), cmp.Or(own, &ServiceDefaults{})
	registered := service.ProxyConfig()

	p := *registered
	p.Config = overlay(global.Config, own.proxyConfig(), p.Config)
	p.Mode = cmp.Or(p.Mode, own.Mode, global.Mode)
	p.MeshGateway = cmp.Or(p.MeshGateway, own.MeshGateway, global.MeshGateway)
	p.Expose = mergeExpose(p.Expose, own.Expose, global.Expose)
	for _, central := range []*model.TransparentProxyConfig{own.TransparentProxy, global.TransparentProxy} {
		if central != nil {
			p.TransparentProxy.OutboundListenerPort = cmp.Or(p.TransparentProxy.OutboundListenerPort, central.OutboundListenerPort)
			p.TransparentProxy.DialedDirectly = p.TransparentProxy.DialedDirectly || central.DialedDirectly
		}
	}
	if global.AccessLogs != nil {
		p.AccessLogs = cmp.Or(p.AccessLogs, *global.AccessLogs)
	}
	p.EnvoyExtensions = slices.Concat(global.EnvoyExtensions, own.EnvoyExtensions, p.EnvoyExtensions)
	if service.Kind == model.KindConnectProxy && own.UpstreamConfig != nil {
		p.Upstreams = own.UpstreamConfig.merge(registered, p.Mode == model.ProxyModeTransparent)
	}

	merged := *service
	merged.SetMesh(&p, service.ConnectConfig())
	return &merged
}

// ExposesChecks reports whether the entries set Expose.Checks for a service's proxies.
func ExposesChecks(src Source, service string) bool {
	global, own := Get[*ProxyDefaults](src, Global), Get[*ServiceDefaults](src, service)
	return global != nil && global.Expose.Checks || own != nil && own.Expose.Checks
}

// mergeExpose takes the paths of the first layer that names any. Those that an agent has
// added for checks name none, and always stay.
func mergeExpose(layers ...model.ExposeConfig) (merged model.ExposeConfig) {
	var ofChecks []model.ExposePath
	for _, layer := range layers {
		merged.Checks = merged.Checks || layer.Checks
		var named []model.ExposePath
		for _, path := range layer.Paths {
			if path.ParsedFromCheck {
				ofChecks = append(ofChecks, path)
			} else {
				named = append(named, path)
			}
		}
		if len(merged.Paths) == 0 {
			merged.Paths = named
		}
	}
	merged.Paths = append(merged.Paths, ofChecks...)
	return merged
}

// merge returns a proxy's upstreams with their central settings. A transparent proxy may
// call any service, so it also gets the overrides that it has no upstream for, and the
// defaults under the name *.
func (c *UpstreamConfiguration) merge(registered *model.ProxyConfig, transparent bool) []model.Upstream {
	defaults := cmp.Or(c.Defaults, &UpstreamConfig{})
	type destination struct{ name, peer string }
	overrides, used := map[destination]*UpstreamConfig{}, map[*UpstreamConfig]bool{}
	for _, override := range c.Overrides {
		overrides[destination{strings.ToLower(override.Name), override.Peer}] = override
	}
	apply := func(u model.Upstream, override *UpstreamConfig) model.Upstream {
		u.Config = overlay(defaults.upstreamConfig(), override.upstreamConfig(), u.Config)
		u.MeshGateway = cmp.Or(u.MeshGateway, registered.MeshGateway, override.MeshGateway, defaults.MeshGateway)
		return u
	}
	var upstreams []model.Upstream
	for _, u := range registered.Upstreams {
		override := overrides[destination{strings.ToLower(u.DestinationName), u.DestinationPeer}]
		if override == nil || u.DestinationType == model.UpstreamPreparedQuery {
			override = &UpstreamConfig{}
		}
		used[override] = true
		upstreams = append(upstreams, apply(u, override))
	}
	if !transparent {
		return upstreams
	}
	for _, override := range append(slices.Clone(c.Overrides), &UpstreamConfig{Name: Wildcard}) {
		if !used[override] && (override.Name != Wildcard || c.Defaults != nil) {
			upstreams = append(upstreams, apply(model.Upstream{
				DestinationType: model.UpstreamService, DestinationName: override.Name, DestinationPeer: override.Peer, CentrallyConfigured: true,
			}, override))
		}
	}
	return upstreams
}

// proxyConfig returns the entry's settings under their keys in a proxy's Config.
func (e *ServiceDefaults) proxyConfig() map[string]any {
	config := map[string]any{}
	setKey(config, "protocol", strings.ToLower(e.Protocol))
	setKey(config, "max_inbound_connections", e.MaxInboundConnections)
	setKey(config, "local_connect_timeout_ms", e.LocalConnectTimeoutMs)
	setKey(config, "local_request_timeout_ms", e.LocalRequestTimeoutMs)
	setKey(config, "balance_inbound_connections", e.BalanceInboundConnections)
	setKey(config, "max_request_headers_kb", e.MaxRequestHeadersKB)
	return config
}

// upstreamConfig returns the settings under their keys in an upstream's Config.
func (u *UpstreamConfig) upstreamConfig() map[string]any {
	config := map[string]any{}
	setKey(config, "protocol", strings.ToLower(u.Protocol))
	setKey(config, "connect_timeout_ms", u.ConnectTimeoutMs)
	setKey(config, "limits", u.Limits)
	setKey(config, "passive_health_check", u.PassiveHealthCheck)
	setKey(config, "envoy_cluster_json", u.EnvoyClusterJSON)
	setKey(config, "balance_outbound_connections", u.BalanceOutboundConnections)
	return config
}

func setKey[T comparable](config map[string]any, key string, value T) {
	var unset T
	if value != unset {
		config[key] = value
	}
}

// overlay returns the keys of all the layers. A later layer's key replaces an earlier one's
// in any spelling.
func overlay(layers ...map[string]any) map[string]any {
	merged, spelling := map[string]any{}, map[string]string{}
	for _, layer := range layers {
		for key := range layer {
			delete(merged, spelling[foldKey(key)])
		}
		maps.Copy(merged, layer)
		for _, key := range slices.Sorted(maps.Keys(layer)) {
			spelling[foldKey(key)] = key
		}
	}
	return merged
}

func foldKey(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "")) }
