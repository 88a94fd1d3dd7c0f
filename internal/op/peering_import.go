package op

import (
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// PeerService names a service of a peer.
type PeerService struct{ Peer, Service string }

// PeerHealth reads a peer's instances of a service, and how the mesh reaches it.
var PeerHealth = read(Read[PeerService, model.Imported]{
	Name: "Peering.Health",
	Topics: func(_ *state.Snapshot, q PeerService) []state.Topic {
		return []state.Topic{state.PeeringTopic(q.Peer), state.ImportTopic(q.Peer, q.Service)}
	},
	Run: func(s *state.Snapshot, q PeerService) (model.Imported, error) {
		return importedService(s, q, s.ImportedInstances(q.Peer, q.Service)), nil
	},
	Delta: func(s *state.Snapshot, q PeerService, since uint64) (model.Imported, bool) {
		changed, known := s.ImportedSince(q.Peer, q.Service, since)
		return importedService(s, q, changed), known
	},
	Patch: func(earlier, delta model.Imported) model.Imported {
		delta.Instances = model.PatchInstances(earlier.Instances, delta.Instances)
		return delta
	},
	Filter:              visibleImports,
	IgnoresCacheControl: true,
})

// PeerCatalog reads all instances of the named peer.
var PeerCatalog = read(Read[string, model.Imported]{
	Name: "Peering.Catalog",
	Topics: func(_ *state.Snapshot, peer string) []state.Topic {
		return []state.Topic{state.PeeringTopic(peer), state.ImportsTopic(peer)}
	},
	Pace: 250 * time.Millisecond,
	Run: func(s *state.Snapshot, peer string) (model.Imported, error) {
		all := importedFrom(s, peer)
		for _, service := range s.ImportedServices(peer) {
			all.Instances = append(all.Instances, s.ImportedInstances(peer, service.Name)...)
		}
		return all, nil
	},
	Filter: visibleImports,
})

func importedFrom(s *state.Snapshot, peer string) model.Imported {
	peering := s.Peering(peer)
	if peering == nil {
		return model.Imported{}
	}
	return model.Imported{State: peering.State, Heard: peering.Heard, Datacenter: peering.Remote.Datacenter}
}

func importedService(s *state.Snapshot, q PeerService, instances []model.Instance) model.Imported {
	imported := importedFrom(s, q.Peer)
	imported.Instances = instances
	if service := s.ImportedService(q.Peer, q.Service); service != nil {
		imported.Mesh = service.Mesh
	}
	return imported
}

// MayReadImports is Consul's rule for what peers export. Rules name local services and nodes, so
// the caller must be a service itself, or be able to read them all.
func MayReadImports(rights *acl.Rights) bool {
	return rights.AllowsAny(acl.Service, acl.Write) ||
		rights.AllowsAll(acl.Service, "", acl.Read) && rights.AllowsAll(acl.Node, "", acl.Read)
}

func visibleImports(rights *acl.Rights, all model.Imported) (model.Imported, bool) {
	if MayReadImports(rights) {
		return all, false
	}
	return model.Imported{}, all.State != ""
}
