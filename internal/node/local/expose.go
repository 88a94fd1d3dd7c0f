package local

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"muster/internal/model"
)

// An agent may be unable to reach an application that listens on loopback in a network
// namespace of its own. With Expose.Checks the application's proxy serves the path of each
// HTTP and gRPC check on a port that is picked here, and the probe goes to that port.

const grpcHealthPath = "/grpc.health.v1.Health/Check"

// An exposure is what the agent knows about one instance that has a proxy.
type exposure struct {
	proxies []string // their IDs, sorted
	// central says that a configuration entry sets Expose.Checks for the service following.
	central       bool
	following     string
	stopFollowing context.CancelFunc
}

// exposedCheck is where a probe goes instead of its own target.
type exposedCheck struct {
	host string
	port int
}

// moveProxy records that a service, which may be nil before or after, changed.
func (r *Registry) moveProxy(id string, old *service, entry *serviceEntry) {
	r.markExposure(id) // its name decides which proxies are its own
	if old != nil {
		if x := r.exposures[proxiedID(&old.Service)]; x != nil {
			x.proxies = slices.DeleteFunc(x.proxies, func(proxy string) bool { return proxy == id })
			r.markExposure(proxiedID(&old.Service))
		}
	}
	if entry == nil || proxiedID(&entry.Service) == "" {
		return
	}
	target := proxiedID(&entry.Service)
	if r.exposures[target] == nil {
		r.exposures[target] = &exposure{}
	}
	x := r.exposures[target]
	x.proxies = append(x.proxies, id)
	slices.Sort(x.proxies)
	r.markExposure(target)
}

func proxiedID(s *model.Service) string { return s.ProxyConfig().DestinationServiceID }

// markExposure has refreshExposures look at an instance, if it has a proxy.
func (r *Registry) markExposure(serviceID string) {
	if r.exposures[serviceID] != nil {
		r.staleExposures[serviceID] = true
	}
}

func (r *Registry) refreshExposures() {
	if len(r.staleExposures) == 0 {
		return
	}
	var picker *portPicker // made when first needed, since that visits every service
	pick := func(checkID string) (int, error) {
		if picker == nil {
			picker = r.exposePicker()
		}
		return picker.pick(checkPortKey(checkID), r.ports[checkPortKey(checkID)])
	}
	for _, id := range slices.Sorted(maps.Keys(r.staleExposures)) {
		r.refreshExposure(id, pick)
	}
	r.staleExposures = map[string]bool{}
}

func (r *Registry) exposePicker() *portPicker {
	picker := &portPicker{span: r.opts.ExposePorts, keys: "ports.expose_min_port and ports.expose_max_port"}
	for _, s := range r.services {
		picker.reserveFor(&s.Service)
	}
	for key, port := range r.ports {
		picker.reserve(port, key)
	}
	return picker
}

func (r *Registry) refreshExposure(serviceID string, pick func(checkID string) (int, error)) {
	x := r.exposures[serviceID]
	proxy := r.exposingProxy(serviceID, x)
	if len(x.proxies) == 0 {
		delete(r.exposures, serviceID)
	}
	r.followCentral(serviceID, x, proxy)
	exposes := proxy != nil && (x.central || proxy.Service.ProxyConfig().Expose.Checks)

	var paths []model.ExposePath
	for _, id := range slices.Sorted(maps.Keys(r.checksOf[serviceID])) {
		m := r.checksOf[serviceID][id]
		var to exposedCheck
		if path, ok := exposablePath(m.Definition); ok && exposes {
			var err error
			if path.ListenerPort, err = pick(id); err != nil {
				r.opts.Logger.Warn("a check is not exposed, and probes its own target", "check", id, "error", err)
			} else {
				to = exposedCheck{cmp.Or(proxy.Service.Address, "127.0.0.1"), path.ListenerPort}
				paths = append(paths, path)
			}
		} else if exposes && (m.kind == model.CheckHTTP || m.kind == model.CheckGRPC) {
			r.opts.Logger.Warn("a check that uses TLS is not exposed, and probes its own target", "check", id)
		}
		r.redirectProbe(m, to)
	}
	for _, id := range x.proxies {
		if r.services[id] == proxy {
			r.setExposedPaths(proxy, paths)
		} else {
			r.setExposedPaths(r.services[id], nil)
		}
	}
}

// exposingProxy returns the first proxy that asks to serve an instance's checks, or else the
// first, or nil. Anyone may name the instance's ID, but only its owner the service's name,
// so a proxy for another name gets neither the probes nor their headers.
func (r *Registry) exposingProxy(serviceID string, x *exposure) (first *service) {
	target := r.services[serviceID]
	for _, id := range x.proxies {
		proxy := r.services[id]
		own, asks := target != nil && proxy.Service.MeshName() == target.Service.Name, proxy.Service.ProxyConfig().Expose.Checks
		switch {
		case own && asks:
			return proxy
		case own:
			first = cmp.Or(first, proxy)
		case asks && target != nil:
			r.opts.Logger.Warn("a proxy exposes no checks, since its DestinationServiceID is an instance of another service", "proxy", id)
		}
	}
	return first
}

// followCentral asks the servers about Expose.Checks for as long as the answer could matter.
func (r *Registry) followCentral(serviceID string, x *exposure, proxy *service) {
	var name string
	if proxy != nil && r.opts.CentralExpose != nil && !proxy.Service.ProxyConfig().Expose.Checks && r.hasExposable(serviceID) {
		name = proxy.Service.MeshName()
	}
	if name == x.following {
		return
	}
	if x.stopFollowing != nil {
		x.stopFollowing()
	}
	x.central, x.following, x.stopFollowing = false, name, nil
	if name == "" {
		return
	}
	// Until the servers answer, a check that was exposed before a restart still is.
	for id := range r.checksOf[serviceID] {
		x.central = x.central || r.ports[checkPortKey(id)] != 0
	}
	ctx, cancel := context.WithCancel(r.ctx)
	x.stopFollowing = cancel
	proxyID := proxy.Service.ID
	token := func() string { return r.ServiceToken(proxyID) }
	r.tasks.Go(func() {
		r.opts.CentralExpose(ctx, token, name, func(exposed bool) { r.setCentral(ctx, serviceID, exposed) })
	})
}

func (r *Registry) setCentral(ctx context.Context, serviceID string, exposed bool) {
	r.editing.Lock()
	defer r.editing.Unlock()
	r.mu.Lock()
	if x := r.exposures[serviceID]; ctx.Err() == nil && x.central != exposed {
		x.central = exposed
		r.markExposure(serviceID)
		r.refreshExposures()
	}
	r.mu.Unlock()
	r.savePorts()
}

func (r *Registry) hasExposable(serviceID string) bool {
	for _, m := range r.checksOf[serviceID] {
		if _, ok := exposablePath(m.Definition); ok {
			return true
		}
	}
	return false
}

// exposablePath returns what a proxy must serve for a check. A proxy forwards it in the
// clear, so a check that uses TLS has none.
func exposablePath(def model.CheckDefinition) (model.ExposePath, bool) {
	path := model.ExposePath{ParsedFromCheck: true}
	var port string
	switch def.Type() {
	case model.CheckHTTP:
		target, err := url.Parse(def.HTTP)
		if err != nil || target.Scheme != "http" {
			return path, false
		}
		path.Path, path.Protocol, port = cmp.Or(target.Path, "/"), "http", cmp.Or(target.Port(), "80")
	case model.CheckGRPC:
		if def.GRPCUseTLS {
			return path, false
		}
		path.Path, path.Protocol = grpcHealthPath, "http2"
		_, port, _ = net.SplitHostPort(def.Target())
	}
	number, err := strconv.ParseUint(port, 10, 16)
	path.LocalPathPort = int(number)
	return path, err == nil
}

func (r *Registry) redirectProbe(m *monitor, to exposedCheck) {
	if m.exposed == to {
		return
	}
	m.exposed = to
	r.rememberPort(checkPortKey(m.Definition.ID), to.port)
	m.stopProbe()
	r.start(m)
}

// probed returns the check as it is run.
func (m *monitor) probed() model.CheckDefinition {
	def := m.Definition
	if _, ok := exposablePath(def); !ok || m.exposed.port == 0 {
		return def
	}
	address := model.JoinHostPort(m.exposed.host, m.exposed.port)
	if def.Type() == model.CheckGRPC {
		def.GRPC = address + strings.TrimPrefix(def.GRPC, def.Target())
		return def
	}
	target, _ := url.Parse(def.HTTP) // exposablePath has parsed it
	header := http.Header{}
	for name, values := range def.Header {
		header[http.CanonicalHeaderKey(name)] = append(header.Values(name), values...)
	}
	header.Set("Host", cmp.Or(header.Get("Host"), target.Host))
	target.Host = address
	def.HTTP, def.Header = target.String(), header
	return def
}

// setExposedPaths shows the checks' paths in a proxy's record, after its own.
func (r *Registry) setExposedPaths(proxy *service, paths []model.ExposePath) {
	record := *proxy.record
	record.Mesh = proxy.Service.Mesh
	if len(paths) > 0 {
		config := *proxy.Service.ProxyConfig()
		config.Expose.Paths = slices.Concat(config.Expose.Paths, paths)
		record.SetMesh(&config, proxy.Service.ConnectConfig())
	}
	if !record.Equal(proxy.record) {
		proxy.record = &record
		r.serviceChanged(record.ID)
	}
}
