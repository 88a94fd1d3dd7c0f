package op

import (
	"slices"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

func mayCallPeers[Q any](rights *acl.Rights, _ Q) error {
	if MayReadImports(rights) {
		return nil
	}
	return model.ErrDenied.Errorf("Permission denied: a peer's services need service:write on some service, or read on all services and nodes")
}

// ImportedMeshService reads a service of a peer's mesh. It has no name if the peer offers no such.
var ImportedMeshService = read(Read[PeerService, model.ImportedMeshService]{
	Name:  "Peering.MeshService",
	Topic: func(q PeerService) state.Topic { return state.ImportedMeshServiceTopic(q.Peer, q.Service) },
	Allow: mayCallPeers[PeerService],
	Run: func(s *state.Snapshot, q PeerService) (model.ImportedMeshService, error) {
		return s.ImportedMeshService(q.Peer, q.Service), s.RequireMesh()
	},
})

// ImportedMeshServices reads the services of all peers' meshes.
var ImportedMeshServices = read(Read[None, []model.ImportedMeshService]{
	Name:  "Peering.MeshServices",
	Topic: func(None) state.Topic { return state.ImportedMeshServicesTopic() },
	Allow: mayCallPeers[None],
	Pace:  250 * time.Millisecond,
	Run: func(s *state.Snapshot, _ None) ([]model.ImportedMeshService, error) {
		return s.ImportedMeshServices(), s.RequireMesh()
	},
})

// PeerMeshes reads the roots and gateways of each peer.
var PeerMeshes = read(Read[None, []model.PeerMesh]{
	Name:  "Peering.Meshes",
	Topic: func(None) state.Topic { return state.PeeringsTopic() },
	Allow: mayCallPeers[None],
	Run:   func(s *state.Snapshot, _ None) ([]model.PeerMesh, error) { return s.PeerMeshes(), s.RequireMesh() },
})

// PeerConnectHealth reads where a peer's service takes mesh traffic: one proxy for each of the
// peer's mesh gateways, with the service's health.
var PeerConnectHealth = read(Read[PeerService, model.Imported]{
	Name: "Peering.ConnectHealth",
	Topics: func(_ *state.Snapshot, q PeerService) []state.Topic {
		return []state.Topic{state.PeeringTopic(q.Peer), state.ImportedMeshServiceTopic(q.Peer, q.Service)}
	},
	Run: func(s *state.Snapshot, q PeerService) (model.Imported, error) {
		imported := importedService(s, q, nil)
		if imported.Mesh == nil {
			return imported, nil
		}
		peering, service := s.Peering(q.Peer), s.ImportedMeshService(q.Peer, q.Service)
		for _, gateway := range peering.Remote.Gateways {
			imported.Instances = append(imported.Instances, service.Behind(gateway, peering.Indexes))
		}
		slices.SortFunc(imported.Instances, model.CompareInstances)
		return imported, nil
	},
	Filter:              visibleImports,
	IgnoresCacheControl: true,
})

// proxyPeering returns what a proxy needs to know of peers, and the topics of that.
func proxyPeering(s *state.Snapshot, q ProxyRequest) (found model.ProxyPeering, topics []state.Topic) {
	found.Meshes = s.PeerMeshes()
	switch q.Kind {
	case model.KindConnectProxy:
		found.Exports, topics = s.ExportsAnsweredBy(q.Service, q.Datacenter)
	case model.KindMeshGateway:
		found.Exports, topics = s.GatewayExports()
		found.Servers, found.Dialled = s.PeeringAddresses(), s.DialledPeers()
		topics = append(topics, state.PeeringAddressesTopic())
	}
	return found, append(topics, state.PeeringsTopic())
}
