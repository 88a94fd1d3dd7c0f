package local

import (
	"maps"

	"muster/internal/model"
)

// A portPicker gives out the ports of a range that no local service uses.
type portPicker struct {
	span    model.PortRange
	keys    string         // the configuration keys that set the range
	holders map[int]string // by port
	tried   int            // how many of the range are known to be taken
}

// reserve keeps a port for its holder, unless another has it already.
func (p *portPicker) reserve(port int, holder string) {
	if p.holders == nil {
		p.holders = map[int]string{}
	}
	if p.holders[port] == "" {
		p.holders[port] = holder
	}
}

// reserveFor keeps every port that a service listens on.
func (p *portPicker) reserveFor(s *model.Service) {
	holder := servicePortKey(s.ID)
	p.reserve(s.Port, holder)
	for _, port := range s.Ports {
		p.reserve(port.Port, holder)
	}
	for _, upstream := range s.ProxyConfig().Upstreams {
		p.reserve(upstream.LocalBindPort, "upstream")
	}
	for _, path := range s.ProxyConfig().Expose.Paths {
		p.reserve(path.ListenerPort, "path")
	}
}

// pick returns the port that the holder had before if it still can, and else the lowest free one.
func (p *portPicker) pick(holder string, previous int) (int, error) {
	if p.span.Contains(previous) {
		if p.reserve(previous, holder); p.holders[previous] == holder {
			return previous, nil
		}
	}
	for ; p.span.Contains(p.span.Min + p.tried); p.tried++ {
		if port := p.span.Min + p.tried; p.holders[port] == "" {
			p.reserve(port, holder)
			return port, nil
		}
	}
	return 0, model.ErrInvalid.Errorf("no port is free from %d to %d: change %s", p.span.Min, p.span.Max, p.keys)
}

// The keys of Registry.ports.
func servicePortKey(id string) string { return "service/" + id }
func checkPortKey(id string) string   { return "check/" + id }

// rememberPort notes a port that must be the same after a restart, since a running proxy
// listens on it. Zero forgets it.
func (r *Registry) rememberPort(key string, port int) {
	switch {
	case r.ports[key] == port:
	case port == 0:
		delete(r.ports, key)
		r.unsavedPorts[key] = nil
	default:
		r.ports[key] = port
		r.unsavedPorts[key] = &port
	}
}

// forgetUnusedPorts drops the ports of what left the files while the agent was down.
func (r *Registry) forgetUnusedPorts() {
	unused := maps.Clone(r.ports)
	for id := range r.services {
		delete(unused, servicePortKey(id))
	}
	for id := range r.checks {
		delete(unused, checkPortKey(id))
	}
	for key := range unused {
		r.rememberPort(key, 0)
	}
}

// savePorts needs the editing lock once other goroutines run.
func (r *Registry) savePorts() {
	r.mu.Lock()
	changed := maps.Clone(r.unsavedPorts)
	clear(r.unsavedPorts)
	r.mu.Unlock()
	if err := r.store.writePorts(changed); err != nil {
		r.opts.Logger.Warn("the ports of sidecars and exposed checks may change at a restart", "error", err)
	}
}
