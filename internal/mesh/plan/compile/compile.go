// Package compile makes a proxy's plan from its registration, and from the entries, intentions,
// instances and certificates that concern it. It does no I/O.
package compile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

const (
	// MaxRouteBytes bounds the routes of one plan. Entries that are each small can multiply into
	// far more: every host has every route, and every route has every split.
	MaxRouteBytes = 32 << 20
	maxWarnings   = 100
)

// Plan compiles a proxy's plan. It fails if the proxy's own settings cannot be read. With
// model.ErrTooLarge it also returns a plan, whose policies are whole but whose routes are not.
func Plan(world World, registration Registration) (*plan.Plan, error) {
	kind, identity := plan.Kind(registration.Service.Kind), registration.Service.MeshIdentity()
	roots, rootsErr := world.Roots()
	settings, err := world.Settings(kind, identity)
	if err != nil {
		return nil, err
	}
	if rootsErr != nil {
		return nil, rootsErr
	}
	gatewayMode := registration.Service.ProxyConfig().MeshGateway.Mode
	if own := entry.Get[*entry.ServiceDefaults](settings.Entries, identity); own != nil {
		gatewayMode = cmp.Or(gatewayMode, own.MeshGateway.Mode)
	}
	registration.Service = entry.MergeProxy(settings.Entries, registration.Service)
	b := &builder{
		Registration: registration, world: world, settings: settings, identity: identity, gatewayMode: gatewayMode,
		proxy: registration.Service.ProxyConfig(),
		mesh:  entry.Get[*entry.Mesh](settings.Entries, entry.MeshName),
		plan: &plan.Plan{
			Listeners: map[string]*plan.Listener{}, Clusters: map[string]*plan.Cluster{},
			Endpoints: map[string][]plan.Endpoint{}, Policies: map[string]*plan.Policy{},
			Certificates: map[string]*plan.Certificate{},
		},
	}
	b.describeProxy(kind, roots)
	switch kind {
	case plan.Sidecar:
		b.sidecar()
	case plan.IngressGateway:
		b.ingressGateway()
	case plan.TerminatingGateway:
		b.terminatingGateway()
	case plan.APIGateway:
		b.apiGateway()
	case plan.MeshGateway:
		b.meshGateway()
	default:
		return nil, model.ErrInvalid.Errorf("the service %q is neither a proxy nor a gateway", registration.Service.ID)
	}
	slices.Sort(b.plan.Proxy.Warnings)
	if b.tooLarge() {
		return b.plan, model.ErrTooLarge.Errorf("the routes of %q come to more than %d bytes", registration.Service.ID, MaxRouteBytes)
	}
	return b.plan, nil
}

// A builder holds one plan while it is made. Its Service has the central defaults merged in.
type builder struct {
	Registration
	world    World
	settings Settings
	identity string
	proxy    *model.ProxyConfig
	config   proxyConfig
	mesh     *entry.Mesh // may be nil
	// gatewayMode leaves out that of proxy-defaults, which must not override a destination's own.
	gatewayMode string

	plan       *plan.Plan
	routeBytes int
}

func (b *builder) describeProxy(kind plan.Kind, roots model.CARoots) {
	b.decodeConfig("Proxy.Config", b.proxy.Config, &b.config)
	if len(b.proxy.EnvoyExtensions) > 0 {
		b.warn("EnvoyExtensions has no effect in Muster's proxy")
	}
	p := &b.plan.Proxy
	p.ID, p.Kind, p.Service, p.Node, p.Datacenter = b.Service.ID, kind, b.identity, b.Node, b.Datacenter
	p.TrustDomain, p.MetricsAddress = roots.TrustDomain(), b.config.EnvoyPrometheusBindAddr
	for _, root := range roots {
		p.Roots = append(p.Roots, root.Cert)
	}
	b.trustPeers()
	if logs := b.proxy.AccessLogs; logs.Enabled {
		p.AccessLogs = &plan.AccessLogs{
			Type: cmp.Or(logs.Type, "stdout"), Path: logs.Path, JSONFormat: logs.JSONFormat, TextFormat: logs.TextFormat,
			DisableListenerLogs: logs.DisableListenerLogs,
		}
	}
}

func (b *builder) warn(format string, args ...any) {
	warnings := &b.plan.Proxy.Warnings
	if text := fmt.Sprintf(format, args...); len(*warnings) < maxWarnings && !slices.Contains(*warnings, text) {
		*warnings = append(*warnings, text)
	}
}

// known reports whether the world gave an answer, and warns if it never will as things are.
func (b *builder) known(err error, format string, args ...any) bool {
	if err != nil && !errors.Is(err, ErrPending) {
		b.warn("cannot get %s: %v", fmt.Sprintf(format, args...), err)
	}
	return err == nil
}

// addLeaf puts a service's certificate in the plan under a key.
func (b *builder) addLeaf(key, service string, dnsNames []string) {
	leaf, err := b.world.Leaf(service, dnsNames)
	if b.known(err, "the certificate of %q", service) {
		b.plan.Certificates[key] = leaf
	}
}

func (b *builder) tooLarge() bool { return b.routeBytes > MaxRouteBytes }
