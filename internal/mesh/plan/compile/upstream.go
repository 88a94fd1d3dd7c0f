package compile

import (
	"cmp"
	"time"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// An upstream is one use of a service by a proxy. Each has its own clusters, since each may have
// its own limits.
type upstream struct {
	key     string // starts the keys of its clusters
	request chain.Request
	peer    string
	isQuery bool

	limits       plan.Limits
	passiveCheck plan.PassiveHealthCheck
	// defaultTimeout, if it is set, replaces the default connect timeout but not a resolver's own.
	defaultTimeout time.Duration
}

func (b *builder) upstreamOf(key string, registered model.Upstream) upstream {
	var config upstreamConfig
	b.decodeConfig("the Config of upstream "+registered.DestinationName, registered.Config, &config)
	if config.Limits != nil {
		config.PassiveHealthCheck = cmp.Or(config.PassiveHealthCheck, config.Limits.PassiveHealthCheck)
	}
	return upstream{
		key: key, peer: registered.DestinationPeer, isQuery: registered.DestinationType == model.UpstreamPreparedQuery,
		limits: limitsOf(config.Limits), passiveCheck: passiveCheckOf(config.PassiveHealthCheck),
		request: chain.Request{
			Service: registered.DestinationName, Datacenter: cmp.Or(registered.Datacenter, b.Datacenter),
			Overrides: chain.Overrides{
				Protocol:       string(b.protocolOf(config.Protocol)),
				MeshGateway:    cmp.Or(registered.MeshGateway.Mode, b.gatewayMode),
				ConnectTimeout: milliseconds(config.ConnectTimeoutMs),
			},
		},
	}
}

// upstreamHandler returns a handler that sends all that it gets to an upstream. If the upstream
// cannot be resolved it has a route that leads nowhere, so callers are refused at once.
func (b *builder) upstreamHandler(u upstream) plan.Handler {
	protocol := cmp.Or(plan.Protocol(u.request.Protocol), plan.TCP)
	switch {
	case u.peer != "":
		if service, found := b.imported(u.peer, u.request.Service); found {
			return b.importedHandler(u, service)
		}
	case u.isQuery:
		return b.handler(u.request.Service, protocol, b.queryRoute(u, protocol))
	default:
		if c := b.chainOf(u); c != nil {
			return b.handler(u.request.Service, plan.Protocol(c.Protocol), b.routes(u, c)...)
		}
	}
	return b.handler(u.request.Service, protocol, plan.Route{})
}

// chainOf returns an upstream's chain, or nil.
func (b *builder) chainOf(u upstream) *chain.Chain {
	c, err := b.world.Chain(u.request)
	if !b.known(err, "the discovery chain of %q", u.request.Service) {
		return nil
	}
	return c
}

// queryRoute leads to the instances that a prepared query finds.
func (b *builder) queryRoute(u upstream, protocol plan.Protocol) plan.Route {
	result, err := b.world.Query(u.request.Service, u.request.Datacenter)
	if !b.known(err, "the result of the prepared query %q", u.request.Service) {
		return plan.Route{}
	}
	mode := cmp.Or(u.request.MeshGateway, b.proxy.MeshGateway.Mode)
	b.plan.Clusters[u.key] = u.cluster(result.Service, protocol, cmp.Or(u.request.ConnectTimeout, chain.DefaultConnectTimeout))
	if result.Peer != "" {
		target := &chain.Target{Address: chain.Address{Service: result.Service, Peer: result.Peer}, MeshGateway: mode}
		b.plan.Clusters[u.key].Targets = []plan.Target{b.peerTarget(target, onlyTier)}
		return routeTo(u.key)
	}
	target := &chain.Target{
		Address:     chain.Address{Service: result.Service, Datacenter: result.Datacenter},
		MeshGateway: mode,
	}
	endpoints := b.endpoints(result.Instances, b.reachedOverWAN(result.Datacenter), false)
	if gateways, used := b.gatewaysTo(target); used && len(endpoints) > 0 {
		endpoints = gateways
	}
	b.plan.Endpoints[u.key] = endpoints
	b.plan.Clusters[u.key].Targets = []plan.Target{b.meshTarget(target, u.key)}
	return routeTo(u.key)
}

func (u upstream) cluster(service string, protocol plan.Protocol, connectTimeout time.Duration) *plan.Cluster {
	return &plan.Cluster{Service: service, Protocol: protocol, ConnectTimeout: connectTimeout, Limits: u.limits, PassiveCheck: u.passiveCheck}
}

// addCluster adds the cluster of a chain's resolver, and returns its key.
func (b *builder) addCluster(u upstream, c *chain.Chain, node *chain.Node) string {
	key := u.key + "/" + node.Name
	if b.plan.Clusters[key] != nil {
		return key
	}
	resolver := node.Resolver
	cluster := u.cluster(c.Targets[resolver.Target].Service, plan.Protocol(c.Protocol), resolver.ConnectTimeout)
	if cluster.ConnectTimeout == chain.DefaultConnectTimeout {
		cluster.ConnectTimeout = cmp.Or(u.defaultTimeout, cluster.ConnectTimeout)
	}
	cluster.Balancer = balancerOf(node.LoadBalancer)
	var targets []*chain.Target
	for _, id := range append([]string{resolver.Target}, resolver.Failover...) {
		targets = append(targets, c.Targets[id])
	}
	b.addTargets(cluster, targets)
	b.plan.Clusters[key] = cluster
	b.routeBytes += len(cluster.Targets) * targetBytes
	return key
}

func balancerOf(from *entry.LoadBalancer) plan.Balancer {
	if from == nil {
		return plan.Balancer{}
	}
	balancer := plan.Balancer{Policy: from.Policy}
	if from.Policy == entry.LeastRequest {
		balancer.ChoiceCount = int(cmp.Or(valueOr(from.LeastRequestConfig, entry.LeastRequestConfig{}).ChoiceCount, 2))
	}
	if ring := from.RingHashConfig; ring != nil {
		balancer.MinRingSize, balancer.MaxRingSize = ring.MinimumRingSize, ring.MaximumRingSize
	}
	for _, policy := range from.HashPolicies {
		source := plan.HashSource{Field: policy.Field, Name: policy.FieldValue, Terminal: policy.Terminal}
		if policy.SourceIP {
			source.Field = "source_ip"
		}
		if cookie := policy.CookieConfig; cookie != nil && (cookie.Session || cookie.TTL > 0) {
			source.Cookie = &plan.Cookie{TTL: cookie.TTL, Path: cookie.Path}
		}
		balancer.Hash = append(balancer.Hash, source)
	}
	return balancer
}
