package state

import (
	"slices"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

var (
	// byMeshName holds proxies and native instances, under the service that they stand for.
	byMeshName = newInstanceIndex("instances.mesh", Topic{"service.mesh", ""}, Topic{"service.mesh.health", ""})
	// byGatewayKind holds gateways, which proxies find by kind and not by name.
	byGatewayKind = newInstanceIndex("instances.gateways", Topic{"gateways", ""}, Topic{"gateways.health", ""})
)

// meshGroup returns where the mesh lists an instance, or nil if it does not.
func (tx *Mutation) meshGroup(service *model.Service) (*instanceIndex, string) {
	if tx.Level() < 2 {
		return nil, ""
	}
	if name := service.MeshName(); name != "" {
		return byMeshName, fold(name)
	}
	if service.IsGateway() {
		return byGatewayKind, service.Kind
	}
	return nil, ""
}

func (tx *Mutation) listInMesh(node *model.Node, service *model.Service) {
	x, group := tx.meshGroup(service)
	if x == byMeshName && !x.has(tx.Snapshot, group) {
		tx.touch(MeshNamesTopic())
	}
	if x != nil {
		x.add(tx, group, node, service)
	}
}

func (tx *Mutation) unlistFromMesh(node *model.Node, service *model.Service) {
	x, group := tx.meshGroup(service)
	if x != nil && x.remove(tx, group, node, service) && x == byMeshName {
		tx.touch(MeshNamesTopic())
		tx.releaseVirtualIP(group)
	}
}

// indexMesh lists the proxies and gateways that were stored before level 2.
func (tx *Mutation) indexMesh() {
	var found []model.Instance
	for instance := range tx.AllInstances() {
		if x, _ := tx.meshGroup(instance.Service); x != nil {
			found = append(found, instance)
		}
	}
	for _, instance := range found {
		tx.listInstance(instance.Node, instance.Service)
		_ = tx.putService(instance.Node.Key(), *instance.Service) // gives it a virtual IP; its node exists
	}
}

// RequireMesh returns model.ErrUnsupported until the state has the mesh's indexes.
func (s *Snapshot) RequireMesh() error {
	if s.Level() < 2 {
		return model.ErrUnsupported.Errorf("the service mesh is not available until every server is upgraded")
	}
	return nil
}

// MeshInstanceTopics returns the topics of MeshInstances.
func (s *Snapshot) MeshInstanceTopics(name string) []Topic {
	r := s.gatewayReader()
	gateways := gatewayTopics(r.terminating(name), ServiceHealthTopic)
	return slices.Concat(r.allTopics(), gateways, []Topic{byMeshName.healthTopic(fold(name))})
}

// MeshInstances returns the instances that accept a service's mesh traffic, with their
// checks, by node name and ID: its proxies, native instances and terminating gateways.
func (s *Snapshot) MeshInstances(name string) []model.Instance {
	return s.withChecks(slices.Values(s.BareMeshInstances(name)))
}

// BareMeshInstanceTopics returns the topics of BareMeshInstances.
func (s *Snapshot) BareMeshInstanceTopics(name string) []Topic {
	r := s.gatewayReader()
	gateways := gatewayTopics(r.terminating(name), ServiceTopic)
	return slices.Concat(r.allTopics(), gateways, []Topic{byMeshName.topic(fold(name))})
}

// BareMeshInstances is MeshInstances without the checks.
func (s *Snapshot) BareMeshInstances(name string) []model.Instance {
	return s.withGateways(slices.Collect(byMeshName.members(s, fold(name))), s.gatewayReader().terminating(name))
}

// MeshInstancesSince is InstancesSince for MeshInstances. It gives no delta across which a
// terminating gateway may have been among them.
func (s *Snapshot) MeshInstancesSince(name string, index uint64) ([]model.Instance, bool) {
	// A * counts only for a service with no other instances, and so with no delta.
	r := s.Entries()
	if len(r.Referrers(entry.ServiceKey(name), entry.KindTerminatingGateway)) > 0 || s.HighestIndex(r.Topics()) > index {
		return nil, false
	}
	return byMeshName.since(s, fold(name), index)
}

// GatewaysTopic is the topic of Gateways.
func GatewaysTopic(kind string) Topic { return byGatewayKind.healthTopic(kind) }

// Gateways returns the instances of a kind of gateway with their checks, by node name and ID.
func (s *Snapshot) Gateways(kind string) []model.Instance {
	return s.withChecks(byGatewayKind.members(s, kind))
}

// GatewaysSince is InstancesSince for Gateways.
func (s *Snapshot) GatewaysSince(kind string, index uint64) ([]model.Instance, bool) {
	return byGatewayKind.since(s, kind, index)
}
