package local

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"muster/internal/acl"
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// sidecarCheckInterval is that of the default check that a sidecar listens.
const sidecarCheckInterval = 10 * time.Second

func (o *Options) sidecarPicker() *portPicker {
	return &portPicker{span: o.SidecarPorts, keys: "ports.sidecar_min_port and ports.sidecar_max_port"}
}

func needsPort(sidecar model.ServiceDefinition) bool {
	return sidecar.DefaultPort() == 0 && sidecar.SocketPath == ""
}

// withDefaultChecks returns the normalized sidecar. If it defines no checks it is healthy
// while it listens and its service is healthy. The names are those that Consul gives.
func withDefaultChecks(sidecar model.ServiceDefinition) model.ServiceDefinition {
	if len(sidecar.Normalized().Checks) > 0 {
		return sidecar.Normalized()
	}
	sidecar.Check, sidecar.Checks = nil, nil
	if port := sidecar.DefaultPort(); port != 0 {
		host := cmp.Or(sidecar.Address, sidecar.Proxy.LocalServiceAddress, "127.0.0.1")
		sidecar.Checks = append(sidecar.Checks, model.CheckDefinition{
			Name:  "Connect Sidecar Listening",
			Probe: model.Probe{TCP: model.JoinHostPort(host, port), Interval: sidecarCheckInterval},
		})
	}
	parent := strings.TrimSuffix(sidecar.ID, model.SidecarSuffix)
	sidecar.Checks = append(sidecar.Checks, model.CheckDefinition{
		Name: "Connect Sidecar Aliasing " + parent, Probe: model.Probe{AliasService: parent},
	})
	return sidecar.Normalized()
}

func ignoredProxySettings(s *model.Service) []string { return entry.RegistrationWarnings(s) }

// planSidecar adds the sidecar of a service that is registered through the API.
func (r *Registry) planSidecar(e *edit, caller Caller, parent model.ServiceDefinition, replaceChecks bool) (err error) {
	sidecar, defined := parent.Sidecar()
	if !defined {
		// A service that was read and written back has no sidecar block, and keeps its
		// sidecar. Under another name that would send it the old name's traffic.
		if old := r.services[parent.ID]; old != nil && old.Service.Name != parent.Name {
			r.dropSidecarOf(e, parent.ID)
		}
		return nil
	}
	if needsPort(sidecar) {
		if sidecar.Port, err = r.sidecarPort(parent, sidecar); err != nil {
			return fmt.Errorf("the sidecar of %q: %w", parent.ID, err)
		}
	}
	if caller.SidecarRights != nil {
		e.rights[sidecar.ID] = caller.SidecarRights
	}
	r.planService(e, withDefaultChecks(sidecar), replaceChecks)
	e.services[sidecar.ID].Sidecar = true
	return nil
}

func (r *Registry) sidecarPort(parent, sidecar model.ServiceDefinition) (int, error) {
	if old := r.services[sidecar.ID]; old != nil && r.opts.SidecarPorts.Contains(old.Service.Port) && old.Service.Port != parent.Port {
		return old.Service.Port, nil
	}
	picker := r.opts.sidecarPicker()
	picker.reserveFor(&parent.Service)
	picker.reserveFor(new(sidecar.Normalized().Service))
	for _, s := range r.services {
		picker.reserveFor(s.record)
	}
	return picker.pick(servicePortKey(sidecar.ID), 0)
}

// staysSidecar reports whether a registration updates a sidecar by its own ID.
func (r *Registry) staysSidecar(s *model.Service) bool {
	old := r.services[s.ID]
	return old != nil && old.Sidecar && s.ProxyConfig().DestinationServiceID+model.SidecarSuffix == s.ID
}

// dropSidecarOf removes a service's sidecar, unless the edit registers it. The right to
// remove the service is enough.
func (r *Registry) dropSidecarOf(e *edit, parentID string) {
	id := parentID + model.SidecarSuffix
	if _, planned := e.services[id]; !planned && r.services[id] != nil && r.services[id].Sidecar {
		e.services[id], e.rights[id] = nil, acl.Unrestricted
	}
}

// sidecarPorts is what choosing the ports of the files' sidecars needs to know of an agent.
type sidecarPorts struct {
	registered []*model.Service // through the API
	previous   map[string]int   // see Registry.ports
}

// addSidecars returns the normalized definitions, each followed by its sidecar. A sidecar
// for which there is no port is left out, and is one of the faults.
func (f *configured) addSidecars(services []model.ServiceDefinition, picker *portPicker, known sidecarPorts) []model.ServiceDefinition {
	sidecars := map[int]model.ServiceDefinition{}
	for i, def := range services {
		picker.reserveFor(&def.Service)
		if sidecar, defined := def.Sidecar(); defined {
			sidecars[i] = sidecar
			picker.reserveFor(new(sidecar.Normalized().Service))
		}
	}
	for _, service := range known.registered {
		picker.reserveFor(service)
	}
	// A new sidecar must not take the port of one that is further down.
	for _, sidecar := range sidecars {
		if key := servicePortKey(sidecar.ID); needsPort(sidecar) {
			picker.reserve(known.previous[key], key)
		}
	}
	all := make([]model.ServiceDefinition, 0, len(services)+len(sidecars))
	for i, def := range services {
		all = append(all, def)
		sidecar, defined := sidecars[i]
		if !defined {
			continue
		}
		if key := servicePortKey(sidecar.ID); needsPort(sidecar) {
			var err error
			if sidecar.Port, err = picker.pick(key, known.previous[key]); err != nil {
				f.faults = append(f.faults, fmt.Errorf("the sidecar of %q is not registered: %w", def.ID, err))
				continue
			}
		}
		f.sidecars[sidecar.ID] = true
		all = append(all, withDefaultChecks(sidecar))
	}
	return all
}

func (r *Registry) sidecarPorts() sidecarPorts {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := sidecarPorts{previous: maps.Clone(r.ports)}
	for id, s := range r.services {
		if !s.fromConfig {
			known.registered = append(known.registered, s.record)
		}
		if s.Sidecar {
			known.previous[servicePortKey(id)] = s.Service.Port
		}
	}
	return known
}
