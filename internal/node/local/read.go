package local

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"muster/internal/model"
)

// Check is a check's latest result, with its service if it has one.
type Check struct {
	*model.Check
	Service     *model.Service
	ExposedPort int // of the proxy that its probe goes through, if any
}

// Instance is a service with the checks that decide its health: its own, then
// the node's.
type Instance struct {
	Service *model.Service
	Checks  []Check
}

// Services returns every service, by ID.
func (r *Registry) Services() []*model.Service {
	r.mu.Lock()
	defer r.mu.Unlock()
	services := make([]*model.Service, 0, len(r.services))
	for _, id := range slices.Sorted(maps.Keys(r.services)) {
		services = append(services, r.services[id].record)
	}
	return services
}

// Service returns a service, and a channel that closes when it may have changed.
// It fails with model.ErrNotFound.
func (r *Registry) Service(id string) (*model.Service, <-chan struct{}, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.services[id]; s != nil {
		return s.record, r.servicesChanged, nil
	}
	return nil, nil, unknownService(id)
}

// ServiceToken returns the token with which a service is written to the catalog.
func (r *Registry) ServiceToken(id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ownersToken(id)
}

// Checks returns every check, by ID.
func (r *Registry) Checks() []Check {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refreshAliases()
	return r.describeChecks(r.checks)
}

// Instance returns the service with an ID, or false.
func (r *Registry) Instance(id string) (Instance, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.services[id]; s != nil {
		return r.instance(s), true
	}
	return Instance{}, false
}

// Instances returns the services with a name, in any case, by ID.
func (r *Registry) Instances(name string) []Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	var instances []Instance
	for _, s := range r.services {
		if strings.EqualFold(s.record.Name, name) {
			instances = append(instances, r.instance(s))
		}
	}
	slices.SortFunc(instances, func(a, b Instance) int { return cmp.Compare(a.Service.ID, b.Service.ID) })
	return instances
}

func (r *Registry) instance(s *service) Instance {
	r.refreshAliases()
	return Instance{s.record, slices.Concat(r.describeChecks(r.checksOf[s.record.ID]), r.describeChecks(r.checksOf[""]), r.drainsOf(s))}
}

func (r *Registry) describeChecks(monitors map[string]*monitor) []Check {
	checks := make([]Check, 0, len(monitors))
	for _, id := range slices.Sorted(maps.Keys(monitors)) {
		m := monitors[id]
		shown := Check{Check: m.record(m.output), ExposedPort: m.exposed.port}
		if s := r.services[shown.ServiceID]; s != nil {
			shown.Service = s.record
		}
		checks = append(checks, shown)
	}
	return checks
}
