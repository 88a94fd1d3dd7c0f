package local

import "muster/internal/model"

// noteDrains remembers the maintenance checks that the servers hold for this node. A load
// balancer that asks this agent for a service's health must see them too.
func (r *Registry) noteDrains(catalog model.NodeDetail) {
	drains := map[string]*model.Check{}
	for _, check := range catalog.Checks {
		if check.Type == model.CheckDrain {
			drains[check.ServiceID] = check
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sync.drains = drains
}

// drainsOf returns the drains that hold a service, where its own maintenance does not.
func (r *Registry) drainsOf(s *service) (checks []Check) {
	if check := r.sync.drains[s.record.ID]; check != nil && r.checks[check.ID] == nil {
		checks = append(checks, Check{Check: check, Service: s.record})
	}
	if check := r.sync.drains[""]; check != nil && r.checks[check.ID] == nil {
		checks = append(checks, Check{Check: check})
	}
	return checks
}
