package entry

import "cmp"

// TCPRoute sends the connections of an API gateway's listener to a service.
type TCPRoute struct {
	Header
	Parents  []ResourceReference
	Services []TCPService
}

// TCPService is where a tcp-route leads.
type TCPService struct {
	Name string
	Scope
	TLS    *GatewayServiceTLSConfig `json:",omitempty"`
	Limits *UpstreamLimits          `json:",omitempty"`
}

var _ = register[TCPRoute](spec{kind: KindTCPRoute, read: byMesh, write: byMesh})

func (e *TCPRoute) normalize() { setDefaultKind(e.Parents, KindAPIGateway) }

func (e *TCPRoute) validate() error {
	if len(e.Services) > 1 {
		return invalid("Services", "may have only one service")
	}
	return cmp.Or(checkParents(e.Parents), each("Services", e.Services, func(s TCPService) error {
		return checkRouteService(s.Name, s.TLS, s.Limits)
	}))
}

func checkRouteService(name string, tls *GatewayServiceTLSConfig, limits *UpstreamLimits) error {
	if tls != nil && tls.SDS != nil {
		return needsEnvoy("TLS.SDS")
	}
	return cmp.Or(checkServiceName("Name", name), within("Limits", limits.validate()))
}

// References implements Entry.
func (e *TCPRoute) References() []Key {
	keys := parentKeys(e.Parents)
	for _, service := range e.Services {
		keys = append(keys, ServiceKey(service.Name))
	}
	return keys
}

// Check implements Entry.
func (e *TCPRoute) Check(src Source) error {
	for _, service := range e.Services {
		if protocol := Protocol(src, service.Name); protocol != TCP {
			return unresolved("it needs the protocol tcp, but the service %q has %s", service.Name, protocol)
		}
	}
	return checkAttached(src, e.Kind, e.Parents)
}

// Warnings implements Entry.
func (e *TCPRoute) Warnings() []string {
	var w ignored
	for _, service := range e.Services {
		w.addHealthChecks(service.Limits.healthCheck())
	}
	return w
}
