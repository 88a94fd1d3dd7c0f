package state

import (
	"fmt"

	"muster/internal/model"
)

// importedVirtualIPs shares its range with virtualIPs. It is by peer and folded name.
var importedVirtualIPs = newTable[string]("peerings.virtual-ips")

// ImportedMeshServicesTopic is the topic of ImportedMeshServices.
func ImportedMeshServicesTopic() Topic { return Topic{"peering.mesh", ""} }

// ImportedMeshServiceTopic is the topic of ImportedMeshService. Unlike ImportTopic, it stays as
// it is when one instance changes.
func ImportedMeshServiceTopic(peer, name string) Topic {
	return Topic{"peering.mesh-service", join(fold(peer), fold(name))}
}

// isInForce reports whether a peering, which may be nil, has been established and not deleted.
func isInForce(peering *model.Peering) bool {
	return peering != nil && !peering.State.Ended() && peering.Remote.TrustDomain != ""
}

// PeerMeshes returns the mesh of each peering in force, by name. Its topic is PeeringsTopic. A trust
// domain belongs to the peering that gave it first, so that no peer can draw another's traffic.
func (s *Snapshot) PeerMeshes() (meshes []model.PeerMesh) {
	all, owners := s.Peerings(), map[string]*model.Peering{}
	for _, peering := range all {
		owner := owners[peering.Remote.TrustDomain]
		if isInForce(peering) && (owner == nil || peering.DomainIndex < owner.DomainIndex) {
			owners[peering.Remote.TrustDomain] = peering
		}
	}
	for _, peering := range all {
		if !isInForce(peering) {
			continue
		}
		mesh := model.PeerMesh{Peer: peering.Name, TrustDomain: peering.Remote.TrustDomain}
		switch owner := owners[mesh.TrustDomain]; {
		case mesh.TrustDomain == s.MeshRoots().TrustDomain(): // its services would pass for local ones
			mesh.Conflict = fmt.Sprintf("its trust domain %s is this cluster's own", mesh.TrustDomain)
		case owner == peering:
			mesh.Roots, mesh.Gateways = peering.Remote.Roots, peering.Remote.Gateways
		default:
			mesh.Conflict = fmt.Sprintf("its trust domain %s is that of the older peering %q", mesh.TrustDomain, owner.Name)
		}
		meshes = append(meshes, mesh)
	}
	return meshes
}

// DialledPeers returns the peers that this datacenter's servers dial. Its topic is PeeringsTopic.
// Those that have yet to be told of a deletion are among them.
func (s *Snapshot) DialledPeers() (dialled []model.DialledPeer) {
	for _, peering := range s.Peerings() {
		if peering.Dials && peering.Remote.TrustDomain != "" {
			dialled = append(dialled, model.DialledPeer{ID: peering.ID, Addresses: peering.DialAddresses()})
		}
	}
	for _, goodbye := range s.Goodbyes() {
		dialled = append(dialled, model.DialledPeer{ID: goodbye.Peering.ID, Addresses: goodbye.Peering.DialAddresses()})
	}
	return dialled
}

// ImportedMeshService returns a peer's service, or the zero value unless it takes mesh traffic.
func (s *Snapshot) ImportedMeshService(peer, name string) model.ImportedMeshService {
	service := s.ImportedService(peer, name)
	if service == nil || service.Mesh == nil {
		return model.ImportedMeshService{}
	}
	return model.ImportedMeshService{
		Peer: fold(peer), Name: service.Name, MeshExport: *service.Mesh,
		VirtualIP: importedVirtualIPs.get(s, join(fold(peer), fold(name))),
	}
}

// ImportedMeshServices returns the services of all peers that take mesh traffic, by peer and name.
func (s *Snapshot) ImportedMeshServices() (services []model.ImportedMeshService) {
	for key := range importedVirtualIPs.scan(s, "") {
		parts := split(key)
		services = append(services, s.ImportedMeshService(parts[0], parts[1]))
	}
	return services
}

// moveImportedMesh follows a change to how a peer's service takes mesh traffic. Either may be nil.
func (tx *Mutation) moveImportedMesh(peer, name string, old, next *model.MeshExport) {
	if old == nil && next == nil || old != nil && next != nil && encodeAlike(old, next) {
		return
	}
	tx.touch(ImportedMeshServicesTopic())
	key := join(peer, fold(name))
	if next == nil {
		virtualIPHolders.delete(tx, importedVirtualIPs.get(tx.Snapshot, key))
		importedVirtualIPs.delete(tx, key)
		tx.retire(ImportedMeshServiceTopic(peer, name))
		return
	}
	if old == nil {
		importedVirtualIPs.put(tx, key, tx.nextVirtualIP(key))
	}
	tx.touch(ImportedMeshServiceTopic(peer, name))
}
