package entry

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"muster/internal/acl"
	"muster/internal/filter"
)

// ServiceResolver says which instances answer for a service.
type ServiceResolver struct {
	Header
	DefaultSubset        string                               `json:",omitempty"`
	Subsets              map[string]ServiceResolverSubset     `json:",omitempty"`
	Redirect             *ServiceResolverRedirect             `json:",omitempty"`
	Failover             map[string]ServiceResolverFailover   `json:",omitempty"` // by subset, or * for any
	ConnectTimeout       time.Duration                        `json:",omitempty"`
	RequestTimeout       time.Duration                        `json:",omitempty"`
	PrioritizeByLocality *ServiceResolverPrioritizeByLocality `json:",omitempty"`
	LoadBalancer         *LoadBalancer                        `json:",omitempty"`
}

// ServiceResolverSubset picks some of a service's instances.
type ServiceResolverSubset struct {
	Filter      string `json:",omitempty"`
	OnlyPassing bool   `json:",omitempty"`
}

// ServiceResolverRedirect names what answers in the service's place.
type ServiceResolverRedirect = ServiceResolverFailoverTarget

// ServiceResolverFailover names what answers while no instance is healthy.
type ServiceResolverFailover struct {
	Service       string `json:",omitempty"`
	ServiceSubset string `json:",omitempty"`
	Scope
	Datacenters []string                        `json:",omitempty"`
	Targets     []ServiceResolverFailoverTarget `json:",omitempty"`
	Policy      *ServiceResolverFailoverPolicy  `json:",omitempty"`
}

// ServiceResolverFailoverTarget names instances. An empty field keeps the resolver's own value.
type ServiceResolverFailoverTarget struct {
	Service       string `json:",omitempty"`
	ServiceSubset string `json:",omitempty"`
	Scope
	Datacenter string `json:",omitempty"`
	Peer       string `json:",omitempty"`
}

// ServiceResolverFailoverPolicy orders the targets. Only Consul Enterprise orders them by locality.
type ServiceResolverFailoverPolicy struct {
	Mode    string   `json:",omitempty"`
	Regions []string `json:",omitempty"`
}

// ServiceResolverPrioritizeByLocality has an effect only in Consul Enterprise.
type ServiceResolverPrioritizeByLocality struct {
	Mode string `json:",omitempty"`
}

var _ = register[ServiceResolver](spec{kind: KindServiceResolver, read: byName(acl.Service), write: byName(acl.Service)})

var subsetName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// checkSubsetName accepts an empty name too. A subset's name becomes a label of an SNI name.
func checkSubsetName(field, name string) error {
	if name != "" && !subsetName.MatchString(name) {
		return invalid(field, "%.100q must be a DNS label in lower case, such as v1", name)
	}
	return nil
}

func (e *ServiceResolver) validate() error {
	return cmp.Or(
		eachKey("Subsets", e.Subsets, func(name string, subset ServiceResolverSubset) error {
			return cmp.Or(checkName("", name), checkSubsetName("", name), within("Filter", filter.CheckSyntax(subset.Filter)))
		}),
		e.checkOwnSubset("DefaultSubset", e.DefaultSubset),
		within("Redirect", e.validateRedirect()),
		eachKey("Failover", e.Failover, e.validateFailover),
		within("PrioritizeByLocality", e.PrioritizeByLocality.validate()),
		within("LoadBalancer", e.LoadBalancer.validate()),
	)
}

func (e *ServiceResolver) checkOwnSubset(field, name string) error {
	if _, defined := e.Subsets[name]; name != "" && !defined {
		return invalid(field, "names the subset %.100q, which is not in Subsets", name)
	}
	return nil
}

func (e *ServiceResolver) validateRedirect() error {
	switch {
	case e.Redirect == nil:
		return nil
	case len(e.Failover) > 0:
		return invalid("", "cannot be used with Failover: give the failover to the service that is redirected to")
	case *e.Redirect == ServiceResolverRedirect{}:
		return invalid("", "needs a Service, ServiceSubset, Datacenter or Peer")
	}
	return e.validateTarget(*e.Redirect)
}

func (e *ServiceResolver) validateTarget(t ServiceResolverFailoverTarget) error {
	if t.Peer != "" && (t.Datacenter != "" || t.ServiceSubset != "") {
		return invalid("Peer", "cannot be used with Datacenter or ServiceSubset")
	}
	if t.Service == "" || strings.EqualFold(t.Service, e.Name) {
		if err := e.checkOwnSubset("ServiceSubset", t.ServiceSubset); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkOptionalName("Service", t.Service),
		checkSubsetName("ServiceSubset", t.ServiceSubset),
		checkOptionalName("Datacenter", t.Datacenter),
		checkOptionalName("Peer", t.Peer),
	)
}

func (e *ServiceResolver) validateFailover(subset string, f ServiceResolverFailover) error {
	if subset != Wildcard {
		if err := cmp.Or(checkName("", subset), e.checkOwnSubset("", subset)); err != nil {
			return err
		}
	}
	hasOwnTarget := f.Service != "" || f.ServiceSubset != "" || len(f.Datacenters) > 0
	if hasOwnTarget == (len(f.Targets) > 0) {
		return invalid("", "needs either Targets, or any of Service, ServiceSubset and Datacenters")
	}
	return cmp.Or(
		e.validateTarget(ServiceResolverFailoverTarget{Service: f.Service, ServiceSubset: f.ServiceSubset}),
		each("Datacenters", f.Datacenters, func(name string) error { return checkServiceName("", name) }),
		each("Targets", f.Targets, e.validateTarget),
		within("Policy", f.Policy.validate()),
	)
}

func (p *ServiceResolverFailoverPolicy) validate() error {
	if p == nil {
		return nil
	}
	return oneOf("Mode", p.Mode, "", "default", "sequential", "order-by-locality")
}

func (p *ServiceResolverFailoverPolicy) usesLocality() bool {
	return p != nil && (p.Mode == "order-by-locality" || len(p.Regions) > 0)
}

func (p *ServiceResolverPrioritizeByLocality) validate() error {
	if p == nil {
		return nil
	}
	return oneOf("Mode", p.Mode, "", "none", "failover")
}

func (p *ServiceResolverPrioritizeByLocality) isOn() bool { return p != nil && p.Mode == "failover" }

// References implements Entry. A peer's services are not this mesh's, so they are left out.
func (e *ServiceResolver) References() (keys []Key) {
	add := func(service, peer string) {
		if service != "" && peer == "" {
			keys = append(keys, ServiceKey(service))
		}
	}
	if e.Redirect != nil {
		add(e.Redirect.Service, e.Redirect.Peer)
	}
	for _, failover := range e.Failover {
		add(failover.Service, "")
		for _, target := range failover.Targets {
			add(target.Service, target.Peer)
		}
	}
	return keys
}

// Warnings implements Entry.
func (e *ServiceResolver) Warnings() []string {
	var w ignored
	w.add(e.PrioritizeByLocality.isOn(), "PrioritizeByLocality")
	w.add(e.LoadBalancer != nil && e.LoadBalancer.RingHashConfig != nil, "LoadBalancer.RingHashConfig")
	for _, failover := range e.Failover {
		w.add(failover.Policy.usesLocality(), "Failover.Policy")
	}
	return w
}
