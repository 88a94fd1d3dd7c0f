package entry

import (
	"cmp"
	"net/netip"
	"reflect"
	"strings"

	"muster/internal/acl"
	"muster/internal/model"
)

// ServiceDefaults has the protocol of one service, and the settings of its proxies.
type ServiceDefaults struct {
	Header
	Protocol                  string                        `json:",omitempty"`
	Mode                      string                        `json:",omitempty"`
	TransparentProxy          *model.TransparentProxyConfig `json:",omitempty"`
	MutualTLSMode             string                        `json:",omitempty"`
	MeshGateway               model.MeshGatewayConfig
	Expose                    model.ExposeConfig
	ExternalSNI               string                 `json:",omitempty"`
	UpstreamConfig            *UpstreamConfiguration `json:",omitempty"`
	Destination               *DestinationConfig     `json:",omitempty"`
	MaxInboundConnections     int                    `json:",omitempty"`
	LocalConnectTimeoutMs     int                    `json:",omitempty"`
	LocalRequestTimeoutMs     int                    `json:",omitempty"`
	BalanceInboundConnections string                 `json:",omitempty"`
	MaxRequestHeadersKB       *uint32                `json:",omitempty"`
	RateLimits                *RateLimits            `json:",omitempty"`
	EnvoyExtensions           []model.EnvoyExtension `json:",omitempty"`
}

// UpstreamConfiguration has the settings for what the service calls.
type UpstreamConfiguration struct {
	Overrides []*UpstreamConfig `json:",omitempty"`
	Defaults  *UpstreamConfig   `json:",omitempty"`
}

// UpstreamConfig is for the upstream that it names, or else for all.
type UpstreamConfig struct {
	Name string `json:",omitempty"`
	Peer string `json:",omitempty"`
	Scope
	EnvoyListenerJSON          string              `json:",omitempty"`
	EnvoyClusterJSON           string              `json:",omitempty"`
	Protocol                   string              `json:",omitempty"`
	ConnectTimeoutMs           int                 `json:",omitempty"`
	Limits                     *UpstreamLimits     `json:",omitempty"`
	PassiveHealthCheck         *PassiveHealthCheck `json:",omitempty"`
	MeshGateway                model.MeshGatewayConfig
	BalanceOutboundConnections string `json:",omitempty"`
}

// DestinationConfig makes the service stand for addresses outside the mesh.
type DestinationConfig struct {
	Addresses []string `json:",omitempty"`
	Port      int      `json:",omitempty"`
}

// RateLimits belong to Consul Enterprise. Only empty ones are accepted, as Terraform sends them.
type RateLimits struct {
	InstanceLevel struct {
		RequestsPerSecond int              `json:",omitempty"`
		RequestsMaxBurst  int              `json:",omitempty"`
		Routes            []map[string]any `json:",omitempty"`
	}
}

var _ = register[ServiceDefaults](spec{kind: KindServiceDefaults, read: byName(acl.Service), write: byName(acl.Service)})

func (e *ServiceDefaults) normalize() {
	// Consul always shows this block, and Terraform's typed resource crashes without it.
	// TestTerraformManagesTheMeshAndLogins pins that.
	e.TransparentProxy = cmp.Or(e.TransparentProxy, &model.TransparentProxyConfig{})
	if e.RateLimits != nil && len(e.RateLimits.InstanceLevel.Routes) == 0 {
		e.RateLimits.InstanceLevel.Routes = nil
	}
}

func (e *ServiceDefaults) validate() error {
	if e.RateLimits != nil && !reflect.ValueOf(*e.RateLimits).IsZero() {
		return needsEnvoy("RateLimits")
	}
	return cmp.Or(
		checkProtocol("Protocol", e.Protocol),
		checkProxySettings(e.Mode, e.MutualTLSMode, e.TransparentProxy, e.MeshGateway, e.Expose),
		checkOptionalName("ExternalSNI", e.ExternalSNI),
		oneOf("BalanceInboundConnections", e.BalanceInboundConnections, "", "exact_balance"),
		within("UpstreamConfig", e.UpstreamConfig.validate()),
		within("Destination", e.Destination.validate()),
		CheckExtensions(e.EnvoyExtensions),
	)
}

func (c *UpstreamConfiguration) validate() error {
	if c == nil {
		return nil
	}
	if d := c.Defaults; d != nil && (d.Name != "" || d.Peer != "") {
		return invalid("Defaults", "apply to every upstream, so they take no Name or Peer")
	}
	named := seen{}
	return cmp.Or(
		within("Defaults", c.Defaults.validate()),
		each("Overrides", c.Overrides, func(u *UpstreamConfig) error {
			return cmp.Or(
				checkServiceName("Name", u.Name),
				checkOptionalName("Peer", u.Peer),
				named.add("Name", strings.TrimPrefix(u.Peer+"/"+u.Name, "/")),
				u.validate(),
			)
		}),
	)
}

func (u *UpstreamConfig) validate() error {
	switch {
	case u == nil:
		return nil
	case u.EnvoyListenerJSON != "":
		return needsEnvoy("EnvoyListenerJSON")
	}
	return cmp.Or(
		checkProtocol("Protocol", u.Protocol),
		within("Limits", u.Limits.validate()),
		within("PassiveHealthCheck", u.PassiveHealthCheck.validate()),
		u.MeshGateway.Validate("MeshGateway"),
		oneOf("BalanceOutboundConnections", u.BalanceOutboundConnections, "", "exact_balance"),
	)
}

func (d *DestinationConfig) validate() error {
	switch {
	case d == nil:
		return nil
	case len(d.Addresses) == 0:
		return invalid("Addresses", "is required")
	}
	given := seen{}
	return cmp.Or(checkPort("Port", d.Port), each("Addresses", d.Addresses, func(address string) error {
		if _, err := netip.ParseAddr(address); err != nil && (strings.Contains(address, Wildcard) || checkHostname("", address) != nil) {
			return invalid("", "%.100q must be an IP address or a DNS name, with no wildcard", address)
		}
		return given.add("", address)
	}))
}

// Warnings implements Entry.
func (e *ServiceDefaults) Warnings() []string {
	var w ignored
	w.add(len(e.EnvoyExtensions) > 0, "EnvoyExtensions")
	w.add(e.BalanceInboundConnections != "", "BalanceInboundConnections")
	if c := e.UpstreamConfig; c != nil {
		for _, u := range append([]*UpstreamConfig{c.Defaults}, c.Overrides...) {
			if u == nil {
				continue
			}
			w.add(u.EnvoyClusterJSON != "", "EnvoyClusterJSON")
			w.add(u.BalanceOutboundConnections != "", "BalanceOutboundConnections")
			w.addHealthChecks(u.PassiveHealthCheck, u.Limits.healthCheck())
		}
	}
	return w
}
