package compile

import (
	"cmp"
	"slices"
	"strings"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/plan"
	"muster/internal/mesh/spiffe"
	"muster/internal/model"
)

// meshTarget says how to speak to the instances of a chain's target.
func (b *builder) meshTarget(target *chain.Target, endpoints string) plan.Target {
	trustDomain := b.plan.Proxy.TrustDomain
	_, outgoing := b.mesh.TLSSides()
	return plan.Target{
		Service: target.Service, Datacenter: target.Datacenter, Endpoints: endpoints,
		TLS: &plan.ClientTLS{
			SNI:         cmp.Or(target.ExternalSNI, target.ServerName(trustDomain)),
			Certificate: b.identity,
			Identities:  []string{spiffe.Service{TrustDomain: trustDomain, Datacenter: target.Datacenter, Name: target.Service}.String()},
			Options:     tlsOptions(outgoing.TLSMinVersion, outgoing.TLSMaxVersion, outgoing.CipherSuites),
		},
	}
}

// addTargets gives a cluster its tiers of failover.
//
// If none of them has a healthy instance, one more tier has the first one's instances whose only
// fault is a dead agent. A proxy outlives its agent, so they are worth trying.
func (b *builder) addTargets(cluster *plan.Cluster, targets []*chain.Target) {
	if len(targets) == 1 {
		cluster.Targets = []plan.Target{b.addTarget(targets[0], onlyTier)}
		return
	}
	found := false
	for _, target := range targets {
		added := b.addTarget(target, oneOfTiers)
		cluster.Targets = append(cluster.Targets, added)
		found = found || len(b.plan.Endpoints[added.Endpoints]) > 0
	}
	if !found && len(targets) > 0 {
		cluster.Targets = append(cluster.Targets, b.addTarget(targets[0], onlyTier))
	}
}

func (b *builder) addTarget(target *chain.Target, place tier) plan.Target {
	if target.Peer != "" {
		return b.peerTarget(target, place)
	}
	return b.meshTarget(target, b.addMeshEndpoints(target, place))
}

// A tier says whether traffic has somewhere else to go. It starts the key of the endpoints.
type tier string

const (
	onlyTier   tier = ""
	oneOfTiers tier = "tier:"
)

// addMeshEndpoints adds the endpoints that lead to a target, and returns their key.
func (b *builder) addMeshEndpoints(target *chain.Target, place tier) string {
	key := string(place) + target.Datacenter + "/" + target.Subset + "/" + target.Service
	gateways, viaGateways := b.gatewaysTo(target)
	if viaGateways {
		key = target.MeshGateway + ":" + key
	}
	if _, added := b.plan.Endpoints[key]; added {
		return key
	}
	selection := Selection{Service: target.Service, Datacenter: target.Datacenter, Filter: target.Definition.Filter}
	wan, onlyPassing := b.reachedOverWAN(target.Datacenter), target.Definition.OnlyPassing
	var endpoints []plan.Endpoint
	switch {
	case place == onlyTier && viaGateways:
		endpoints = gateways
	case place == onlyTier:
		endpoints = b.bestEndpoints(b.instances(selection), wan, onlyPassing)
	default:
		endpoints = b.endpoints(b.instances(selection), wan, onlyPassing)
		// A gateway is healthy whatever is behind it, and must not stop a failover.
		if viaGateways && len(endpoints) > 0 {
			endpoints = gateways
		}
	}
	b.plan.Endpoints[key] = endpoints
	return key
}

func (b *builder) instances(selection Selection) []model.Instance {
	instances, err := b.world.Instances(selection)
	b.known(err, "the instances of %q in %s", selection.Service, selection.Datacenter)
	return instances
}

// gatewaysTo returns the mesh gateways that lead to a target, if its mode uses any.
func (b *builder) gatewaysTo(target *chain.Target) (_ []plan.Endpoint, used bool) {
	switch {
	case target.Datacenter == b.Datacenter:
		return nil, false
	case target.MeshGateway == model.MeshGatewayLocal:
		return b.gatewaysOf(b.Datacenter), true
	case target.MeshGateway == model.MeshGatewayRemote:
		return b.gatewaysOf(target.Datacenter), true
	}
	return nil, false
}

func (b *builder) gatewaysOf(datacenter string) []plan.Endpoint {
	gateways, err := b.world.MeshGateways(datacenter)
	b.known(err, "the mesh gateways of %s", datacenter)
	return b.bestEndpoints(gateways, datacenter != b.Datacenter, false)
}

func (b *builder) reachedOverWAN(datacenter string) bool {
	return b.TranslateWAN && datacenter != b.Datacenter
}

// bestEndpoints returns the healthy instances, or else those whose only fault is a dead agent.
func (b *builder) bestEndpoints(instances []model.Instance, wan, onlyPassing bool) []plan.Endpoint {
	if healthy := b.endpoints(instances, wan, onlyPassing); len(healthy) > 0 {
		return healthy
	}
	return b.endpoints(withoutAgentChecks(instances), wan, onlyPassing)
}

// withoutAgentChecks drops the checks that only say whether an instance's agent is alive.
func withoutAgentChecks(instances []model.Instance) []model.Instance {
	instances = slices.Clone(instances)
	for i, instance := range instances {
		instances[i].Checks = slices.DeleteFunc(slices.Clone(instance.Checks), func(check *model.Check) bool {
			return check.ID == model.SerfCheckID && check.ServiceID == ""
		})
	}
	return instances
}

// endpoints returns the addresses of the healthy instances, sorted so that a plan changes only
// when they do.
func (b *builder) endpoints(instances []model.Instance, wan, onlyPassing bool) []plan.Endpoint {
	var endpoints []plan.Endpoint
	for _, instance := range instances {
		weight := instance.Service.Weights.Passing
		switch status := instance.Status(); {
		case status == model.Critical, status == model.Warning && onlyPassing:
			continue
		case status == model.Warning:
			weight = instance.Service.Weights.Warning
		}
		endpoint := plan.Endpoint{Network: "tcp", Weight: uint32(max(weight, 0))}
		switch host, port := instance.MeshAddress(wan); {
		case port > 0:
			endpoint.Address = model.JoinHostPort(host, port)
		case instance.Node.Name == b.Node && instance.Service.SocketPath != "":
			endpoint.Network, endpoint.Address = "unix", instance.Service.SocketPath
		}
		if endpoint.Address != "" && endpoint.Weight > 0 {
			endpoints = append(endpoints, endpoint)
		}
	}
	slices.SortFunc(endpoints, func(a, b plan.Endpoint) int {
		return cmp.Or(strings.Compare(a.Address, b.Address), cmp.Compare(b.Weight, a.Weight))
	})
	return slices.CompactFunc(endpoints, func(a, b plan.Endpoint) bool { return a.Address == b.Address })
}
