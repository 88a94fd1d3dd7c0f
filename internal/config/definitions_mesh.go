package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"strings"

	"muster/internal/model"
)

// ProxyPorts are the ranges from which an agent picks ports for proxies.
type ProxyPorts struct {
	Sidecar model.PortRange
	Expose  model.PortRange
}

var defaultProxyPorts = ProxyPorts{
	Sidecar: model.PortRange{Min: 21000, Max: 21255},
	Expose:  model.PortRange{Min: 21500, Max: 21755},
}

func (d *draft) proxyPortKeys() []key {
	bound := integer[int](-1, math.MaxUint16)
	return []key{
		{"ports.sidecar_min_port", one(bound, &d.ProxyPorts.Sidecar.Min)},
		{"ports.sidecar_max_port", one(bound, &d.ProxyPorts.Sidecar.Max)},
		{"ports.expose_min_port", one(bound, &d.ProxyPorts.Expose.Min)},
		{"ports.expose_max_port", one(bound, &d.ProxyPorts.Expose.Max)},
	}
}

// gatherSidecarChecks is gatherChecks for a service's sidecar. It leaves a block of the
// wrong shape for the decoder to report.
func gatherSidecarChecks(service block) {
	connect, err := object(service["connect"])
	if err != nil {
		return
	}
	if sidecar, err := object(connect["sidecar_service"]); err == nil && connect["sidecar_service"] != nil {
		gatherChecks(sidecar)
		connect["sidecar_service"], service["connect"] = sidecar, connect
	}
}

// addWithoutMesh adds what is valid of a service whose mesh settings have a fault, and
// returns the fault if it lies elsewhere. Release 0.1 ignored those settings, so they must
// not stop an agent from starting. Everywhere else meshFaults are errors.
func (d *draft) addWithoutMesh(fields block, fault error) error {
	plain := maps.Clone(fields)
	maps.DeleteFunc(plain, func(key string, _ any) bool {
		return strings.EqualFold(key, "connect") || strings.EqualFold(key, "proxy")
	})
	service, err := d.decodeService(plain)
	switch {
	case err != nil:
		return fault
	case cmp.Or(service.Kind, "typical") != "typical":
		d.warnf("%s: service %v. It is not registered", d.source, fault)
	case validateService(service) != nil:
		return fault
	default:
		d.warnf("%s: service %v. It is registered without connect and proxy", d.source, fault)
		d.Services = append(d.Services, service)
	}
	d.meshFaults = append(d.meshFaults, fmt.Errorf("%s: service %w", d.source, fault))
	return nil
}
