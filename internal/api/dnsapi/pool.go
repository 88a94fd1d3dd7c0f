package dnsapi

import (
	"math"
	"net/netip"
	"sync"

	"muster/internal/model"
)

// pool is one version of a service's instances. It remembers what each kind of
// query selects from them, so that a query costs only as much as its answer.
type pool struct {
	instances   []model.Instance
	tags, ports func() *nameSet

	mu         sync.RWMutex
	groups     map[selector]*group
	remembered int // the groups, and the targets in them
}

// maxRemembered bounds pool.remembered, as a multiple of the number of instances.
const maxRemembered = 32

// newPool takes instances that no longer change.
func newPool(instances []model.Instance) *pool {
	collect := func(add func(*nameSet, *model.Service)) func() *nameSet {
		return sync.OnceValue(func() *nameSet {
			set := newNameSet()
			for _, instance := range instances {
				add(set, instance.Service)
			}
			return set
		})
	}
	return &pool{
		instances: instances,
		groups:    map[selector]*group{},
		tags: collect(func(set *nameSet, service *model.Service) {
			for _, tag := range service.Tags {
				set.add(tag)
			}
		}),
		ports: collect(func(set *nameSet, service *model.Service) {
			for _, port := range service.Ports {
				set.add(port.Name)
			}
		}),
	}
}

// selector says which instances a query wants, and at which of their addresses.
type selector struct {
	tag         string
	port        string // by name; empty means the default one
	onlyPassing bool
	wan         bool
	self        string // a host name that stands for the node's address
}

func (s selector) admits(instance model.Instance) bool {
	if status := instance.Status(); status == model.Critical || status == model.Warning && s.onlyPassing {
		return false
	}
	return (s.tag == "" || instance.Service.HasTag(s.tag)) && (s.port == "" || namedPort(instance.Service, s.port) != 0)
}

func (p *pool) group(by selector) *group {
	p.mu.RLock()
	found := p.groups[by]
	p.mu.RUnlock()
	if found != nil {
		return found
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	found = p.groups[by]
	if found == nil {
		if p.remembered > maxRemembered*len(p.instances) {
			clear(p.groups)
			p.remembered = 0
		}
		found = newGroup(p.instances, by, by.admits)
		p.groups[by] = found
		p.remembered += 1 + len(found.targets)
	}
	return found
}

// group is the instances that one selector picks, without duplicates.
type group struct {
	targets []target
	addrs   []netip.Addr // IPv4, then IPv6
	v4Count int
	hosts   map[string]bool
	ordered bool // the order means something, and is not to be shuffled
}

// target is an instance as an SRV record shows it.
type target struct {
	endpoint
	node   *model.Node
	onNode bool // the endpoint is the node's
	port   uint16
	weight uint16
}

func newGroup(instances []model.Instance, by selector, admits func(model.Instance) bool) *group {
	type socket struct {
		endpoint
		port uint16
	}
	var v6 []netip.Addr
	g := &group{hosts: map[string]bool{}}
	sockets, addrs := map[socket]bool{}, map[netip.Addr]bool{{}: true}
	for _, instance := range instances {
		if !admits(instance) {
			continue
		}
		t := newTarget(instance, by)
		if t.endpoint == (endpoint{}) || sockets[socket{t.endpoint, t.port}] {
			continue
		}
		sockets[socket{t.endpoint, t.port}] = true
		g.targets = append(g.targets, t)
		if t.host != "" {
			g.hosts[t.host] = true
		}
		if !addrs[t.v4] {
			addrs[t.v4], g.addrs = true, append(g.addrs, t.v4)
		}
		if !addrs[t.v6] {
			addrs[t.v6], v6 = true, append(v6, t.v6)
		}
	}
	g.v4Count = len(g.addrs)
	g.addrs = append(g.addrs, v6...)
	return g
}

func newTarget(instance model.Instance, by selector) target {
	service := instance.Service
	t := target{node: instance.Node, port: clamp16(servicePort(service, by)), weight: clamp16(service.Weights.Passing)}
	if instance.Status() == model.Warning {
		t.weight = clamp16(service.Weights.Warning)
	}
	at, own := serviceEndpoint(service, by.wan)
	if !own || at.host != "" && at.host == by.self {
		at, t.onNode = nodeEndpoint(instance.Node, by.wan), true
	}
	t.endpoint = at
	return t
}

func clamp16(n int) uint16 { return uint16(min(max(n, 0), math.MaxUint16)) }
