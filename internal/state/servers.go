package state

import (
	"maps"
	"slices"

	"muster/internal/model"
)

// ServerServices is the "consul" service of every server, by node ID.
type ServerServices map[string]model.Service

// ServerServices returns the "consul" services that are on agents' nodes.
func (s *Snapshot) ServerServices() ServerServices {
	found := ServerServices{}
	for _, instance := range s.BareInstances(model.ServerServiceName) {
		if instance.Service.ID == model.ServerServiceName && s.Owner(instance.Node.ID) != nil {
			found[instance.Node.ID] = *instance.Service
		}
	}
	return found
}

// Equal reports whether two sets say the same.
func (a ServerServices) Equal(b ServerServices) bool {
	return maps.EqualFunc(a, b, func(x, y model.Service) bool { return x.Equal(&y) })
}

// SetServerServices gives the "consul" service to exactly these agents' nodes.
var SetServerServices = command("servers.services", func(tx *Mutation, want ServerServices) (struct{}, error) {
	for _, nodeID := range slices.Sorted(maps.Keys(tx.ServerServices())) {
		if _, kept := want[nodeID]; !kept {
			tx.deleteService(nodeID, model.ServerServiceName)
		}
	}
	for _, nodeID := range slices.Sorted(maps.Keys(want)) {
		if err := tx.putService(nodeID, want[nodeID]); err != nil {
			return struct{}{}, err
		}
	}
	return struct{}{}, nil
})
