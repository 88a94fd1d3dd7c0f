package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Limits on the Proxy block of one service.
const (
	MaxProxyBytes = 256 << 10 // as JSON
	MaxUpstreams  = 1000
)

// validateMesh checks a service's Kind, and that its Proxy and Connect blocks fit it.
func (s *Service) validateMesh() error {
	if s.Mesh.size() > MaxProxyBytes {
		return ErrInvalid.Errorf("Invalid Proxy: %d bytes are over the limit of %d", s.Mesh.size(), MaxProxyBytes)
	}
	switch {
	case s.Kind == "":
		return nil
	case s.Kind != KindConnectProxy && !s.IsGateway():
		return ErrInvalid.Errorf("Invalid Kind %q: must be empty, %s, %s, %s, %s or %s", s.Kind,
			KindConnectProxy, KindMeshGateway, KindTerminatingGateway, KindIngressGateway, KindAPIGateway)
	case s.ConnectConfig().Native:
		return ErrInvalid.Errorf("Invalid Connect.Native: a %s cannot also be native", s.Kind)
	// The listeners of the other two kinds are in their entries.
	case s.DefaultPort() == 0 && s.SocketPath == "" && s.Kind != KindIngressGateway && s.Kind != KindAPIGateway:
		return ErrInvalid.Errorf("Missing Port: a %s needs a Port or a SocketPath", s.Kind)
	}
	proxy := s.ProxyConfig()
	if s.IsGateway() {
		return cmp.Or(proxy.validateForGateway(s.Kind), proxy.validateSettings())
	}
	return cmp.Or(proxy.validateDestination(), proxy.validateSettings(), validateUpstreams(proxy))
}

func (p *ProxyConfig) validateForGateway(kind string) error {
	var field string
	switch {
	case p.DestinationServiceName != "":
		field = "DestinationServiceName"
	case p.DestinationServiceID != "":
		field = "DestinationServiceID"
	case p.LocalServiceAddress != "":
		field = "LocalServiceAddress"
	case p.LocalServicePort != 0:
		field = "LocalServicePort"
	case p.LocalServiceSocketPath != "":
		field = "LocalServiceSocketPath"
	case len(p.Upstreams) > 0:
		field = "Upstreams"
	default:
		return nil
	}
	return ErrInvalid.Errorf("Invalid Proxy.%s: it is for a %s, and this is a %s", field, KindConnectProxy, kind)
}

func (p *ProxyConfig) validateDestination() error {
	switch {
	case p.DestinationServiceName == "*":
		return ErrInvalid.Errorf("Invalid Proxy.DestinationServiceName: it must name one service, not *")
	case p.LocalServiceSocketPath != "" && (p.LocalServiceAddress != "" || p.LocalServicePort != 0):
		return ErrInvalid.Errorf("Invalid Proxy.LocalServiceSocketPath: give either it, or LocalServiceAddress and LocalServicePort")
	}
	return cmp.Or(
		validateName("Proxy.DestinationServiceName", p.DestinationServiceName, MaxNameBytes),
		validateAddress("Proxy.LocalServiceAddress", p.LocalServiceAddress),
		validatePort("Proxy.LocalServicePort", p.LocalServicePort),
	)
}

func (p *ProxyConfig) validateSettings() error {
	return cmp.Or(
		ValidateProxyMode("Proxy.Mode", p.Mode),
		p.MeshGateway.Validate("Proxy.MeshGateway"),
		p.Expose.Validate("Proxy.Expose"),
		p.TransparentProxy.Validate("Proxy.TransparentProxy"),
		p.AccessLogs.Validate("Proxy.AccessLogs"),
	)
}

func validateUpstreams(p *ProxyConfig) error {
	if len(p.Upstreams) > MaxUpstreams {
		return ErrInvalid.Errorf("Invalid Proxy.Upstreams: %d are over the limit of %d", len(p.Upstreams), MaxUpstreams)
	}
	type destination struct{ kind, name, datacenter, peer string }
	destinations, listeners := map[destination]int{}, map[string]int{}
	for i, u := range p.Upstreams {
		field := fmt.Sprintf("Proxy.Upstreams[%d]", i)
		if err := cmp.Or(u.validateDestination(field), u.validateListener(field), u.MeshGateway.Validate(field+".MeshGateway")); err != nil {
			return err
		}
		to := destination{cmp.Or(u.DestinationType, UpstreamService), u.DestinationName, u.Datacenter, u.DestinationPeer}
		if first, seen := destinations[to]; seen {
			return ErrInvalid.Errorf("Invalid %s: Upstreams[%d] has the same destination, %q", field, first, u.DestinationName)
		}
		destinations[to] = i
		listener := u.LocalBindSocketPath
		if u.LocalBindPort != 0 {
			listener = u.BindAddress() + " port " + strconv.Itoa(u.LocalBindPort)
		}
		if first, seen := listeners[listener]; seen && listener != "" {
			return ErrInvalid.Errorf("Invalid %s: Upstreams[%d] also listens on %s", field, first, listener)
		}
		listeners[listener] = i
	}
	return nil
}

func (u Upstream) validateDestination(field string) error {
	switch {
	case cmp.Or(u.DestinationNamespace, "default") != "default":
		return ErrUnsupported.Errorf("%s.DestinationNamespace: namespaces are not supported", field)
	case cmp.Or(u.DestinationPartition, "default") != "default":
		return ErrUnsupported.Errorf("%s.DestinationPartition: admin partitions are not supported", field)
	case u.DestinationPeer != "" && ValidatePeerName(u.DestinationPeer) != nil:
		return ErrInvalid.Errorf("Invalid %s.DestinationPeer: %w", field, ValidatePeerName(u.DestinationPeer))
	case u.DestinationPeer != "" && (u.Datacenter != "" || u.DestinationType == UpstreamPreparedQuery):
		return ErrInvalid.Errorf("Invalid %s.DestinationPeer: it cannot be used with Datacenter or a prepared query", field)
	case u.DestinationName == "*" && !u.CentrallyConfigured:
		return ErrInvalid.Errorf("Invalid %s.DestinationName: it must name one service, not *", field)
	}
	return cmp.Or(
		validateChoice(field+".DestinationType", u.DestinationType, UpstreamService, UpstreamPreparedQuery),
		validateName(field+".DestinationName", u.DestinationName, MaxNameBytes),
		validateAddress(field+".Datacenter", u.Datacenter),
	)
}

func (u Upstream) validateListener(field string) error {
	_, addressErr := netip.ParseAddr(u.BindAddress())
	_, modeErr := strconv.ParseUint(cmp.Or(u.LocalBindSocketMode, "0"), 8, 12)
	switch {
	case u.LocalBindSocketPath != "" && (u.LocalBindPort != 0 || u.LocalBindAddress != ""):
		return ErrInvalid.Errorf("Invalid %s.LocalBindSocketPath: give either it, or LocalBindAddress and LocalBindPort", field)
	case u.LocalBindSocketPath == "" && u.LocalBindPort == 0 && !u.CentrallyConfigured:
		return ErrInvalid.Errorf("Missing %s.LocalBindPort: an upstream needs it, or a LocalBindSocketPath", field)
	case addressErr != nil && u.LocalBindAddress != "localhost":
		return ErrInvalid.Errorf("Invalid %s.LocalBindAddress %q: it must be an IP address", field, u.LocalBindAddress)
	case modeErr != nil:
		return ErrInvalid.Errorf(`Invalid %s.LocalBindSocketMode %q: it must be octal, such as "0700"`, field, u.LocalBindSocketMode)
	}
	return validatePort(field+".LocalBindPort", u.LocalBindPort)
}

// The Validate methods below take the name of the block, for their errors.

// ValidateProxyMode returns ErrInvalid unless mode is a proxy's mode, or empty.
func ValidateProxyMode(field, mode string) error {
	return validateChoice(field, mode, ProxyModeDirect, ProxyModeTransparent)
}

// Validate returns ErrInvalid for an unknown mode.
func (c MeshGatewayConfig) Validate(field string) error {
	return validateChoice(field+".Mode", c.Mode, MeshGatewayNone, MeshGatewayLocal, MeshGatewayRemote)
}

// Validate returns ErrInvalid for a bad port.
func (c TransparentProxyConfig) Validate(field string) error {
	return validatePort(field+".OutboundListenerPort", c.OutboundListenerPort)
}

// Validate returns ErrInvalid unless each path is complete and has its own listener.
func (c ExposeConfig) Validate(field string) error {
	ports := map[int]bool{}
	for i, path := range c.Paths {
		field := fmt.Sprintf("%s.Paths[%d]", field, i)
		switch {
		case !strings.HasPrefix(path.Path, "/"):
			return ErrInvalid.Errorf("Invalid %s.Path %q: it must start with /", field, path.Path)
		case path.ListenerPort == 0:
			return ErrInvalid.Errorf("Missing %s.ListenerPort", field)
		case ports[path.ListenerPort]:
			return ErrInvalid.Errorf("Invalid %s.ListenerPort %d: another path has it", field, path.ListenerPort)
		}
		ports[path.ListenerPort] = true
		if err := cmp.Or(
			validatePort(field+".ListenerPort", path.ListenerPort),
			validatePort(field+".LocalPathPort", path.LocalPathPort),
			validateChoice(field+".Protocol", strings.ToLower(path.Protocol), "http", "http2"),
		); err != nil {
			return err
		}
	}
	return nil
}

// Validate returns ErrInvalid unless the settings name one destination and one format.
func (c AccessLogsConfig) Validate(field string) error {
	switch {
	case (c.Type == "file") != (c.Path != ""):
		return ErrInvalid.Errorf(`Invalid %s: Path and the Type "file" go together`, field)
	case c.JSONFormat != "" && c.TextFormat != "":
		return ErrInvalid.Errorf("Invalid %s: give either JSONFormat or TextFormat", field)
	case c.JSONFormat != "" && !json.Valid([]byte(c.JSONFormat)):
		return ErrInvalid.Errorf("Invalid %s.JSONFormat: it is not JSON", field)
	}
	return validateChoice(field+".Type", c.Type, "stdout", "stderr", "file")
}

// validateChoice also accepts an empty value.
func validateChoice(field, value string, choices ...string) error {
	if value != "" && !slices.Contains(choices, value) {
		return ErrInvalid.Errorf("Invalid %s %q: must be one of %s", field, value, strings.Join(choices, ", "))
	}
	return nil
}
