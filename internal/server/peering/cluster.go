package peering

import (
	"muster/internal/model"
	"muster/internal/security/ca"
	"muster/internal/state"
)

// describeCluster returns what peers are told of this datacenter, and its topics. Only those
// who dial it learn its servers' addresses.
func (m *Manager) describeCluster(s *state.Snapshot, dialled bool) (model.PeerCluster, []state.Topic) {
	roots := s.MeshRoots()
	cluster := model.PeerCluster{Datacenter: m.Datacenter, TrustDomain: roots.TrustDomain()}
	for _, root := range roots {
		cluster.Roots = append(cluster.Roots, root.Cert)
	}
	gateways, topics := meshGateways(s)
	cluster.Gateways = gateways
	if dialled {
		cluster.Addresses, _ = advertisedAddresses(s, s.PeeringAddresses()) // with none, the peer keeps those that it has
	}
	return cluster, append(topics, state.CARootsTopic(), state.PeeringAddressesTopic(), state.EntryKindTopic("mesh"))
}

// checkCluster returns model.ErrInvalid unless a peer's description of itself may be stored.
func (m *Manager) checkCluster(s *state.Snapshot, cluster *model.PeerCluster) error {
	if err := cluster.Validate(); err != nil {
		return err
	}
	// A peer that shares only the trust domain can export services, and is kept out of the mesh.
	if cluster.TrustDomain == s.MeshRoots().TrustDomain() && cluster.Datacenter == m.Datacenter {
		return model.ErrInvalid.Errorf("both sides are %s in the trust domain %s: a cluster cannot peer with itself, "+
			"or with a copy restored from its snapshot", cluster.Datacenter, cluster.TrustDomain)
	}
	for _, root := range cluster.Roots {
		if _, err := ca.ParseCerts(root); err != nil {
			return model.ErrInvalid.Errorf("one of the peer's roots cannot be read: %w", err)
		}
	}
	return nil
}
