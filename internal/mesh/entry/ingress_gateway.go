package entry

import (
	"cmp"
	"strconv"
	"strings"

	"muster/internal/acl"
)

// IngressGateway lets callers outside the mesh reach services in it.
type IngressGateway struct {
	Header
	TLS       GatewayTLSConfig
	Listeners []IngressListener
	Defaults  *IngressServiceConfig `json:",omitempty"`
}

// IngressServiceConfig has the limits for services that set none. Zero is no limit.
type IngressServiceConfig struct {
	MaxConnections        uint32
	MaxPendingRequests    uint32
	MaxConcurrentRequests uint32
	PassiveHealthCheck    *PassiveHealthCheck `json:",omitempty"`
}

// GatewayTLSConfig is for the TLS between callers and a gateway.
type GatewayTLSConfig struct {
	Enabled       bool
	SDS           *GatewayTLSSDSConfig `json:",omitempty"`
	TLSMinVersion string               `json:",omitempty"`
	TLSMaxVersion string               `json:",omitempty"`
	CipherSuites  []string             `json:",omitempty"`
}

// GatewayServiceTLSConfig is for one service of a listener.
type GatewayServiceTLSConfig struct {
	SDS *GatewayTLSSDSConfig `json:",omitempty"`
}

// GatewayTLSSDSConfig names a certificate that Envoy would fetch. A listener that has one
// must still speak TLS, so it serves the mesh's certificate instead.
type GatewayTLSSDSConfig struct {
	ClusterName  string `json:",omitempty"`
	CertResource string `json:",omitempty"`
}

// IngressListener is one port.
type IngressListener struct {
	Port     int
	Protocol string // in lower case, and never empty
	Services []IngressService
	TLS      *GatewayTLSConfig `json:",omitempty"`
}

// IngressService is one service of a listener, or * for all that speak its protocol.
type IngressService struct {
	Name  string
	Hosts []string
	Scope
	TLS                   *GatewayServiceTLSConfig `json:",omitempty"`
	RequestHeaders        *HTTPHeaderModifiers     `json:",omitempty"`
	ResponseHeaders       *HTTPHeaderModifiers     `json:",omitempty"`
	MaxConnections        *uint32                  `json:",omitempty"`
	MaxPendingRequests    *uint32                  `json:",omitempty"`
	MaxConcurrentRequests *uint32                  `json:",omitempty"`
	PassiveHealthCheck    *PassiveHealthCheck      `json:",omitempty"`
}

var _ = register[IngressGateway](spec{kind: KindIngressGateway, read: byName(acl.Service), write: byMesh})

// ListenerTLS returns the settings for a listener: its own over the gateway's. Enabled is
// set if the listener must speak TLS for any reason.
func (e *IngressGateway) ListenerTLS(l IngressListener) GatewayTLSConfig {
	own := cmp.Or(l.TLS, &GatewayTLSConfig{})
	merged := GatewayTLSConfig{
		SDS:           cmp.Or(own.SDS, e.TLS.SDS),
		TLSMinVersion: cmp.Or(own.TLSMinVersion, e.TLS.TLSMinVersion),
		TLSMaxVersion: cmp.Or(own.TLSMaxVersion, e.TLS.TLSMaxVersion),
		CipherSuites:  own.CipherSuites,
	}
	if len(own.CipherSuites) == 0 {
		merged.CipherSuites = e.TLS.CipherSuites
	}
	for _, service := range l.Services {
		if service.TLS != nil {
			merged.SDS = cmp.Or(merged.SDS, service.TLS.SDS)
		}
	}
	merged.Enabled = own.Enabled || e.TLS.Enabled || merged.SDS != nil
	return merged
}

func (e *IngressGateway) normalize() {
	for i, listener := range e.Listeners {
		e.Listeners[i].Protocol = cmp.Or(strings.ToLower(listener.Protocol), TCP)
	}
}

func (e *IngressGateway) validate() error {
	ports := seen{}
	return cmp.Or(
		within("TLS", e.TLS.validate()),
		within("Defaults.PassiveHealthCheck", cmp.Or(e.Defaults, &IngressServiceConfig{}).PassiveHealthCheck.validate()),
		each("Listeners", e.Listeners, func(l IngressListener) error {
			return cmp.Or(
				checkPort("Port", l.Port),
				ports.add("Port", strconv.Itoa(l.Port)),
				checkProtocol("Protocol", l.Protocol),
				within("TLS", l.TLS.validate()),
				l.validateServices(),
			)
		}),
	)
}

func (c *GatewayTLSConfig) validate() error {
	if c == nil {
		return nil
	}
	return checkTLS("TLS", c.TLSMinVersion, c.TLSMaxVersion, c.CipherSuites)
}

func (l IngressListener) validateServices() error {
	switch {
	case len(l.Services) == 0:
		return invalid("Services", "is required")
	case l.Protocol == TCP && len(l.Services) > 1:
		return invalid("Services", "may have only one service, since the listener's protocol is tcp")
	}
	names, hosts := seen{}, seen{}
	return each("Services", l.Services, func(s IngressService) error {
		needsHTTP := s.Name == Wildcard || len(s.Hosts) > 0 || s.RequestHeaders.changesAny() || s.ResponseHeaders.changesAny()
		switch {
		case l.Protocol == TCP && needsHTTP:
			return invalid("", "needs an HTTP listener for the name *, Hosts or changes to headers")
		case s.Name == Wildcard && len(s.Hosts) > 0:
			return invalid("Hosts", "cannot be given for the name *")
		}
		return cmp.Or(
			checkNameOrWildcard(s.Name),
			names.add("Name", s.Name),
			each("Hosts", s.Hosts, func(host string) error { return cmp.Or(checkIngressHost(host), hosts.add("", host)) }),
			checkHeaderModifiers(s.RequestHeaders, s.ResponseHeaders),
			within("PassiveHealthCheck", s.PassiveHealthCheck.validate()),
		)
	})
}

// checkIngressHost also accepts a port after the name, and * for any host.
func checkIngressHost(host string) error {
	name, port, hasPort := strings.Cut(host, ":")
	if _, err := strconv.ParseUint(port, 10, 16); hasPort && err != nil {
		return invalid("", "%.100q has an invalid port", host)
	}
	if host == Wildcard {
		return nil
	}
	return checkHostname("", name)
}

// References implements Entry.
func (e *IngressGateway) References() (keys []Key) {
	for _, listener := range e.Listeners {
		for _, service := range listener.Services {
			keys = append(keys, ServiceKey(service.Name))
		}
	}
	return keys
}

// Check implements Entry.
func (e *IngressGateway) Check(src Source) error {
	return each("Listeners", e.Listeners, func(l IngressListener) error {
		for _, service := range l.Services {
			if protocol := Protocol(src, service.Name); service.Name != Wildcard && protocol != l.Protocol {
				return invalid("", "has the protocol %s, but the service %q has %s", l.Protocol, service.Name, protocol)
			}
		}
		return nil
	})
}

// Warnings implements Entry.
func (e *IngressGateway) Warnings() []string {
	var w ignored
	w.addHealthChecks(cmp.Or(e.Defaults, &IngressServiceConfig{}).PassiveHealthCheck)
	for _, listener := range e.Listeners {
		tls := e.ListenerTLS(listener)
		w.add(tls.SDS != nil, sdsField)
		w.addOldTLS(tls.TLSMinVersion)
		for _, service := range listener.Services {
			w.addHealthChecks(service.PassiveHealthCheck)
		}
	}
	return w
}

const sdsField = "TLS.SDS, in whose place the listener serves the mesh's certificate,"
