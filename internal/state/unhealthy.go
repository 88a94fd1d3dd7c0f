package state

import (
	"maps"
	"slices"

	"muster/internal/model"
)

// UnhealthyServices returns the names of the services whose instances all have a critical
// check. It looks only at services that have one such instance.
func (s *Snapshot) UnhealthyServices() (names []string) {
	down := map[string]map[string]bool{} // by service name, then by node key and service ID
	add := func(nodeKey string, service *model.Service) {
		name := fold(service.Name)
		if down[name] == nil {
			down[name] = map[string]bool{}
		}
		down[name][join(nodeKey, service.ID)] = true
	}
	for key := range ailingChecks.scan(s, join(string(model.Critical), "")) {
		parts := split(key)
		nodeKey, check := parts[1], s.Check(parts[1], parts[2])
		if check.ServiceID != "" {
			add(nodeKey, s.Service(nodeKey, check.ServiceID))
			continue
		}
		for _, service := range s.Services(nodeKey) {
			add(nodeKey, service)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(down)) {
		if instances := s.BareInstances(name); len(instances) == len(down[name]) {
			names = append(names, instances[0].Service.Name)
		}
	}
	return names
}
