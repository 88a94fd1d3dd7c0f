package model

import (
	"cmp"
	"fmt"
	"slices"
)

// SidecarSuffix ends the ID, and by default the name, of a service's sidecar.
const SidecarSuffix = "-sidecar-proxy"

// ConnectDefinition is the Connect block of a service's definition.
type ConnectDefinition struct {
	Native         bool
	SidecarService *SidecarDefinition
}

// SidecarDefinition is a proxy that is defined inside its service. It is a
// ServiceDefinition that cannot hold another, so that definitions do not nest.
type SidecarDefinition struct {
	Service
	Check  *CheckDefinition
	Checks []CheckDefinition
	Token  string
	Proxy  *ProxyConfig

	// These are read only so that they can be refused by name.
	Connect struct {
		Native         bool
		SidecarService any
	}
	Namespace, Partition string
}

// Sidecar returns the definition of the service's sidecar with what it inherits, or
// false if it has none. Its agent still has to give it a port if it has none, and checks.
func (d ServiceDefinition) Sidecar() (ServiceDefinition, bool) {
	if d.Connect == nil || d.Connect.SidecarService == nil {
		return ServiceDefinition{}, false
	}
	d.SetDefaults()
	given := d.Connect.SidecarService
	sidecar := ServiceDefinition{Service: given.Service, Check: given.Check, Checks: given.Checks, Token: cmp.Or(given.Token, d.Token)}
	sidecar.Kind, sidecar.ID = KindConnectProxy, d.ID+SidecarSuffix
	sidecar.Name = cmp.Or(given.Name, d.Name+SidecarSuffix)
	sidecar.Address = cmp.Or(given.Address, d.Address)
	sidecar.Locality = cmp.Or(given.Locality, d.Locality)
	if len(given.Tags) == 0 {
		sidecar.Tags = slices.Clone(d.Tags)
	}
	if len(given.Meta) == 0 {
		sidecar.Meta = d.Meta
	}
	// Mesh traffic is shared out by the sidecars' weights.
	sidecar.Weights = cmp.Or(given.Weights, d.Weights)

	proxy := *cmp.Or(given.Proxy, &ProxyConfig{})
	proxy.DestinationServiceName = cmp.Or(proxy.DestinationServiceName, d.Name)
	proxy.DestinationServiceID = cmp.Or(proxy.DestinationServiceID, d.ID)
	if proxy.LocalServiceAddress == "" && proxy.LocalServicePort == 0 {
		proxy.LocalServiceSocketPath = cmp.Or(proxy.LocalServiceSocketPath, d.SocketPath)
	}
	if proxy.LocalServiceSocketPath == "" {
		proxy.LocalServiceAddress = cmp.Or(proxy.LocalServiceAddress, "127.0.0.1")
		proxy.LocalServicePort = cmp.Or(proxy.LocalServicePort, d.DefaultPort())
	}
	sidecar.Proxy = &proxy
	return sidecar, true
}

// validateSidecar takes a normalized definition.
func (d ServiceDefinition) validateSidecar() error {
	sidecar, defined := d.Sidecar()
	if !defined {
		return nil
	}
	const field = "Connect.SidecarService"
	switch given := d.Connect.SidecarService; {
	case d.Kind != "":
		return ErrInvalid.Errorf("Invalid %s: a %s cannot have a sidecar", field, d.Kind)
	case given.ID != "" && given.ID != sidecar.ID:
		return ErrInvalid.Errorf("Invalid %s.ID: it is always %q, so that the sidecar goes with its service", field, sidecar.ID)
	case given.Kind != "" && given.Kind != KindConnectProxy:
		return ErrInvalid.Errorf("Invalid %s.Kind: it is always %s", field, KindConnectProxy)
	case given.Connect.Native || given.Connect.SidecarService != nil:
		return ErrInvalid.Errorf("Invalid %s.Connect: a sidecar cannot be native or have a sidecar", field)
	case cmp.Or(given.Namespace, "default") != "default" || cmp.Or(given.Partition, "default") != "default":
		return ErrUnsupported.Errorf("%s: namespaces and admin partitions are not supported", field)
	}
	sidecar.Port = cmp.Or(sidecar.Port, 1) // its agent picks one
	taken := map[string]bool{}
	for _, check := range d.Checks {
		taken[check.ID] = true
	}
	for _, check := range sidecar.Normalized().Checks {
		if taken[check.ID] {
			return CheckIDTaken(check.ID, d.ID, sidecar.ID)
		}
	}
	if err := sidecar.Validate(); err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}
