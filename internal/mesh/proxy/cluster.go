package proxy

import (
	"reflect"
	"slices"
	"sync"

	"muster/internal/mesh/plan"
)

// A cluster is a plan's cluster with the state of its endpoints.
type cluster struct {
	*plan.Cluster
	proxy  *Proxy
	name   string
	tiers  []*tier
	limits *limits
	// ejecting is held while an endpoint's ejection is decided.
	ejecting sync.Mutex
}

// compileCluster keeps each endpoint that is still reached in the same way, with its connections.
func (p *Proxy) compileCluster(name string, spec *plan.Cluster, endpoints map[string][]plan.Endpoint, old *cluster) *cluster {
	if old != nil && old.Cluster == spec && old.hasEndpoints(endpoints) {
		return old
	}
	c := &cluster{Cluster: spec, proxy: p, name: name, limits: newLimits(spec)}
	known := map[socketName][]*endpoint{}
	if old != nil {
		if old.Limits == spec.Limits {
			c.limits = old.limits
		}
		for _, e := range old.endpoints() {
			known[e.socketName] = append(known[e.socketName], e)
		}
	}
	for _, target := range spec.Targets {
		listed := endpoints[target.Endpoints]
		members := make([]*endpoint, len(listed))
		for at, each := range listed {
			address := socketName{each.Network, each.Address}
			same := func(e *endpoint) bool { return reflect.DeepEqual(e.tls, target.TLS) }
			if found := slices.IndexFunc(known[address], same); found >= 0 {
				members[at] = known[address][found]
			} else {
				members[at] = p.newEndpoint(address, target.TLS)
			}
		}
		c.tiers = append(c.tiers, newTier(listed, members))
	}
	return c
}

func (c *cluster) hasEndpoints(endpoints map[string][]plan.Endpoint) bool {
	for at, target := range c.Targets {
		if !slices.Equal(c.tiers[at].listed, endpoints[target.Endpoints]) {
			return false
		}
	}
	return true
}

func (c *cluster) endpoints() (all []*endpoint) {
	for _, t := range c.tiers {
		all = append(all, t.members...)
	}
	return all
}

// retire closes the idle connections of the endpoints that next, which may be nil, does not have.
func (c *cluster) retire(next *cluster) {
	if next == c {
		return
	}
	kept := map[*endpoint]bool{}
	if next != nil {
		for _, e := range next.endpoints() {
			kept[e] = true
		}
	}
	for _, e := range c.endpoints() {
		if !kept[e] {
			e.retire()
		}
	}
}

// clusterOf returns where a split, which may be nil, sends its traffic.
func (c *config) clusterOf(s *split) (*cluster, *failure) {
	if s == nil || c.clusters[s.cluster] == nil {
		return nil, newFailure(causeNoEndpoint, "the route leads to no service")
	}
	return c.clusters[s.cluster], nil
}
