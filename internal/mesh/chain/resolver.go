package chain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/internal/mesh/entry"
)

// DefaultConnectTimeout applies to a service whose resolver sets none.
const DefaultConnectTimeout = 5 * time.Second

// noResolver stands for the resolver of a service that has none.
var noResolver = &entry.ServiceResolver{}

// resolver returns the node that resolves an address.
func (c *compiler) resolver(asked Address) (*Node, error) {
	target, resolver, err := c.resolve(asked)
	if err != nil {
		return nil, err
	}
	node := &Node{Type: ResolverNode, Name: target.ID(), LoadBalancer: resolver.LoadBalancer}
	if known := c.chain.Nodes[node.key()]; known != nil {
		return known, nil
	}
	node.Resolver = &Resolver{
		Default: resolver == noResolver, Target: target.ID(),
		ConnectTimeout: target.ConnectTimeout, RequestTimeout: resolver.RequestTimeout,
	}
	for _, address := range failoverAddresses(resolver, target.Address) {
		if err := c.countBranch(0); err != nil {
			return nil, err
		}
		// A failover target's own failover does not apply, so there can be no loop here.
		next, _, err := c.resolve(address)
		if err != nil {
			return nil, err
		}
		if next != target && !slices.Contains(node.Resolver.Failover, next.ID()) {
			node.Resolver.Failover = append(node.Resolver.Failover, next.ID())
		}
	}
	c.chain.Nodes[node.key()] = node
	return node, nil
}

// resolve follows redirects and the default subset, and returns the target at their end.
func (c *compiler) resolve(address Address) (*Target, *entry.ServiceResolver, error) {
	var visited []Address
	for address.Peer == "" {
		if first := slices.IndexFunc(visited, address.same); first >= 0 {
			return nil, nil, fmt.Errorf("has a loop of service-resolver redirects: %s", showRedirects(visited[first:], address))
		}
		if len(visited) > MaxDepth {
			return nil, nil, fmt.Errorf("has more than %d service-resolver redirects in a row: %s", MaxDepth, showRedirects(visited, address))
		}
		visited = append(visited, address)

		resolver := cmp.Or(entry.Get[*entry.ServiceResolver](c.entries, address.Service), noResolver)
		if err := c.checkService(address.Service, resolver); err != nil {
			return nil, nil, err
		}
		next := address
		if to := resolver.Redirect; to != nil {
			next = address.moved(Address{Service: to.Service, Subset: to.ServiceSubset, Datacenter: to.Datacenter, Peer: to.Peer})
		}
		if next.same(address) {
			address.Subset = cmp.Or(address.Subset, resolver.DefaultSubset)
			target, err := c.target(address, resolver)
			return target, resolver, err
		}
		address = next
	}
	// This datacenter's entries say nothing about a peer's service.
	target, err := c.target(address, noResolver)
	return target, noResolver, err
}

func (c *compiler) checkService(service string, resolver *entry.ServiceResolver) error {
	defaults := entry.Get[*entry.ServiceDefaults](c.entries, service)
	if defaults != nil && defaults.ExternalSNI != "" && (resolver.Redirect != nil || len(resolver.Subsets) > 0 || len(resolver.Failover) > 0) {
		return fmt.Errorf("cannot have a redirect, subsets or failover in service-resolver %q, since service-defaults %q sets ExternalSNI", service, service)
	}
	return c.shareProtocol(service)
}

// target adds the target at an address to the chain, unless it is there.
func (c *compiler) target(address Address, resolver *entry.ServiceResolver) (*Target, error) {
	if known := c.chain.Targets[address.ID()]; known != nil {
		if !known.same(address) {
			return nil, fmt.Errorf("cannot tell %s from %s, since both are named %q", known.Address, address, address.qualifiedName())
		}
		return known, nil
	}
	definition, defined := resolver.Subsets[address.Subset]
	switch {
	case address.Subset != "" && !defined:
		return nil, fmt.Errorf("needs the subset %q, which no service-resolver %q defines", address.Subset, address.Service)
	case len(c.chain.Targets) == MaxTargets:
		return nil, fmt.Errorf("has more than %d targets", MaxTargets)
	}
	target := &Target{Address: address, Definition: definition, ConnectTimeout: cmp.Or(resolver.ConnectTimeout, DefaultConnectTimeout)}
	c.applyDefaults(target)
	if timeout := c.request.ConnectTimeout; timeout > 0 && timeout != target.ConnectTimeout {
		target.ConnectTimeout, c.chain.Overridden.ConnectTimeout = timeout, timeout
	}
	if mode := c.request.MeshGateway; mode != "" && mode != target.MeshGateway && target.ExternalSNI == "" {
		target.MeshGateway, c.chain.Overridden.MeshGateway = mode, mode
	}
	c.chain.Targets[address.ID()] = target
	return target, nil
}

func (c *compiler) applyDefaults(target *Target) {
	if defaults := entry.Get[*entry.ServiceDefaults](c.entries, target.Service); defaults != nil && target.Peer == "" {
		target.MeshGateway, target.ExternalSNI = defaults.MeshGateway.Mode, defaults.ExternalSNI
		target.Destination = defaults.Destination
		target.DialedDirectly = defaults.TransparentProxy != nil && defaults.TransparentProxy.DialedDirectly
	}
	if global := entry.Get[*entry.ProxyDefaults](c.entries, entry.Global); global != nil {
		target.MeshGateway = cmp.Or(target.MeshGateway, global.MeshGateway.Mode)
		target.DialedDirectly = target.DialedDirectly || global.TransparentProxy != nil && global.TransparentProxy.DialedDirectly
	}
	if target.ExternalSNI != "" {
		target.MeshGateway = "" // no gateway knows that name
	}
}

// failoverAddresses lists where a resolver sends a target's traffic when it has no healthy instance.
func failoverAddresses(resolver *entry.ServiceResolver, from Address) []Address {
	failover, ok := resolver.Failover[from.Subset]
	if !ok {
		failover, ok = resolver.Failover["*"]
	}
	if !ok {
		return nil
	}
	var addresses []Address
	for _, to := range failover.Targets {
		addresses = append(addresses, from.moved(Address{Service: to.Service, Subset: to.ServiceSubset, Datacenter: to.Datacenter, Peer: to.Peer}))
	}
	for _, datacenter := range failover.Datacenters {
		addresses = append(addresses, from.moved(Address{Service: failover.Service, Subset: failover.ServiceSubset, Datacenter: datacenter}))
	}
	if len(addresses) == 0 {
		addresses = append(addresses, from.moved(Address{Service: failover.Service, Subset: failover.ServiceSubset}))
	}
	return addresses
}

// moved returns the address with the fields that to sets. A subset belongs to one service in one
// cluster, so it does not follow to another.
func (a Address) moved(to Address) Address {
	if to.Service != "" && !strings.EqualFold(to.Service, a.Service) {
		a.Service, a.Subset = to.Service, ""
	}
	if to.Peer != "" {
		return Address{Service: a.Service, Peer: strings.ToLower(to.Peer)}
	}
	a.Subset = cmp.Or(to.Subset, a.Subset)
	a.Datacenter = cmp.Or(to.Datacenter, a.Datacenter)
	return a
}

func (a Address) same(b Address) bool {
	return strings.EqualFold(a.Service, b.Service) && a.Subset == b.Subset && a.Datacenter == b.Datacenter && a.Peer == b.Peer
}

// String describes the address for people.
func (a Address) String() string {
	text := a.Service
	if a.Subset != "" {
		text += " (subset " + a.Subset + ")"
	}
	switch {
	case a.Peer != "":
		return text + " of peer " + a.Peer
	case a.Datacenter != checkedDatacenter:
		return text + " in " + a.Datacenter
	}
	return text
}

func showRedirects(visited []Address, last Address) string {
	var steps []string
	for _, address := range visited {
		steps = append(steps, address.String())
	}
	return showPath(append(steps, last.String()))
}
