package chain

import (
	"cmp"
	"fmt"
	"strings"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// The limits of one chain.
const (
	// MaxDepth is the most redirects in a row, and the most splitters inside each other.
	MaxDepth = 16
	// MaxTargets is the most sets of instances, each of which a proxy must follow.
	MaxTargets = 512
	// MaxBranches is the most ways from the start to a resolver, over all routes and splits.
	MaxBranches = 4096
	// MaxHeaderBytes bounds the header changes of those branches together, since each gets a copy.
	MaxHeaderBytes = 1 << 20
)

// checkedDatacenter stands for any datacenter in Check. No real one has such a name.
const checkedDatacenter = "*"

// Check fails with model.ErrInvalid if a service's chain does not compile.
func Check(entries entry.Source, service string) error {
	request := Request{Service: service, Datacenter: checkedDatacenter}
	if _, err := Compile(entries, request); err != nil {
		return err
	}
	// A splitter can hide the service's own resolver, which a caller over TCP still uses.
	request.Protocol = "tcp"
	_, err := Compile(entries, request)
	return err
}

// Compile returns a service's chain, or fails with model.ErrInvalid. It looks up only the entries
// that the chain depends on.
func Compile(entries entry.Source, request Request) (*Chain, error) {
	c := compiler{
		entries: entries, request: request,
		chain: &Chain{
			Service: request.Service, Datacenter: request.Datacenter,
			Nodes: map[string]*Node{}, Targets: map[string]*Target{},
		},
	}
	if err := c.compile(); err != nil {
		return nil, model.ErrInvalid.Errorf("the discovery chain of %q %w", request.Service, err)
	}
	return c.chain, nil
}

// A compiler's errors complete the sentence "the discovery chain of NAME".
//
// It spells a service as the reference to it does, and never as its entries do. Entries are found
// in any case, but the name in a certificate must match exactly.
type compiler struct {
	entries entry.Source
	request Request
	chain   *Chain

	// protocol is that of firstService, and every other service in the chain must share it.
	protocol, firstService string
	branches, headerBytes  int
}

func (c *compiler) compile() error {
	start, err := c.start()
	if err != nil {
		return err
	}
	c.chain.Start = start.key()
	c.chain.Default = start.Type == ResolverNode && entry.Get[*entry.ServiceResolver](c.entries, c.request.Service) == nil
	if defaults := entry.Get[*entry.ServiceDefaults](c.entries, c.request.Service); defaults != nil {
		c.chain.ServiceMeta = defaults.Meta
	}
	c.chain.Protocol = cmp.Or(c.request.Protocol, c.protocol)
	if c.chain.Protocol != c.protocol {
		c.chain.Overridden.Protocol = c.request.Protocol
	}
	return nil
}

func (c *compiler) start() (*Node, error) {
	service := c.request.Service
	if c.request.Protocol != "" && !entry.IsHTTP(c.request.Protocol) {
		return c.resolver(c.here(service, ""))
	}
	if router := entry.Get[*entry.ServiceRouter](c.entries, service); router != nil {
		return c.router(router)
	}
	return c.destination(service, "", 0)
}

func (c *compiler) here(service, subset string) Address {
	return Address{Service: service, Subset: subset, Datacenter: c.request.Datacenter}
}

func (c *compiler) router(router *entry.ServiceRouter) (*Node, error) {
	if err := c.requireHTTP(entry.KindServiceRouter, c.request.Service); err != nil {
		return nil, err
	}
	fallback := entry.ServiceRoute{
		Match:       &entry.ServiceRouteMatch{HTTP: &entry.ServiceRouteHTTPMatch{PathPrefix: "/"}},
		Destination: &entry.ServiceRouteDestination{Service: c.request.Service},
	}
	node := &Node{Type: RouterNode, Name: scoped(c.request.Service)}
	for i := range len(router.Routes) + 1 {
		route := fallback
		if i < len(router.Routes) {
			route = router.Routes[i]
		}
		to := cmp.Or(route.Destination, fallback.Destination)
		next, err := c.destination(cmp.Or(to.Service, c.request.Service), to.ServiceSubset, size(to.RequestHeaders)+size(to.ResponseHeaders))
		if err != nil {
			return nil, err
		}
		node.Routes = append(node.Routes, Route{Definition: route, Next: next.key()})
	}
	c.chain.Nodes[node.key()] = node
	return node, nil
}

// destination returns the node that a route leads to, and counts its branches. A route that
// names a subset goes past the service's splitter.
func (c *compiler) destination(service, subset string, routeHeaderBytes int) (*Node, error) {
	if subset == "" {
		if splitter := entry.Get[*entry.ServiceSplitter](c.entries, service); splitter != nil {
			return c.splitter(service, splitter, routeHeaderBytes)
		}
	}
	if err := c.countBranch(routeHeaderBytes); err != nil {
		return nil, err
	}
	return c.resolver(c.here(service, subset))
}

func (c *compiler) countBranch(headerBytes int) error {
	c.branches++
	c.headerBytes += headerBytes
	switch {
	case c.branches > MaxBranches:
		return fmt.Errorf("has more than %d branches, counting each split of each route", MaxBranches)
	case c.headerBytes > MaxHeaderBytes:
		return fmt.Errorf("has more than %d bytes of header changes, counting each split of each route", MaxHeaderBytes)
	}
	return nil
}

func (c *compiler) requireHTTP(kind entry.Kind, service string) error {
	if protocol := entry.Protocol(c.entries, service); !entry.IsHTTP(protocol) {
		// Tools match "does not permit advanced routing or splitting behavior".
		return fmt.Errorf("uses the protocol %q, which does not permit advanced routing or splitting behavior: "+
			"%s %q needs http, http2 or grpc, from service-defaults or proxy-defaults", protocol, kind, service)
	}
	return c.shareProtocol(service)
}

func (c *compiler) shareProtocol(service string) error {
	protocol := entry.Protocol(c.entries, service)
	if c.protocol == "" {
		c.protocol, c.firstService = protocol, service
	}
	if protocol != c.protocol {
		return fmt.Errorf("uses inconsistent protocols: %q has %s, but %q has %s", c.firstService, c.protocol, service, protocol)
	}
	return nil
}

// scoped adds the namespace and partition that Consul's names of nodes have.
func scoped(service string) string { return service + ".default.default" }

func size(change *entry.HTTPHeaderModifiers) int {
	if change == nil {
		return 0
	}
	total := 0
	for _, headers := range []map[string]string{change.Add, change.Set} {
		for name, value := range headers {
			total += len(name) + len(value)
		}
	}
	for _, name := range change.Remove {
		total += len(name)
	}
	return total
}

func showPath(steps []string) string { return strings.Join(steps, " -> ") }
