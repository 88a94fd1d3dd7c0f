package op

import (
	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// ConnectHealth reads the instances that accept the named service's mesh traffic, with
// their checks: its proxies, its native instances, and terminating gateways that serve it.
var ConnectHealth = read(Read[string, []model.Instance]{
	Name:                "Health.Connect",
	Topics:              (*state.Snapshot).MeshInstanceTopics,
	RunAs:               instancesFor((*state.Snapshot).MeshInstances),
	Filter:              visibleMeshInstances,
	Delta:               (*state.Snapshot).MeshInstancesSince,
	Patch:               model.PatchInstances,
	IgnoresCacheControl: true,
})

// ConnectInstances is ConnectHealth without the checks.
var ConnectInstances = read(Read[string, []model.Instance]{
	Name:                "Catalog.Connect",
	Topics:              (*state.Snapshot).BareMeshInstanceTopics,
	RunAs:               instancesFor((*state.Snapshot).BareMeshInstances),
	Filter:              visibleMeshInstances,
	IgnoresCacheControl: true,
})

// GatewayHealth reads the instances of a kind of gateway, whatever their names, with their checks.
var GatewayHealth = read(Read[string, []model.Instance]{
	Name:  "Health.Gateways",
	Topic: state.GatewaysTopic,
	Run: func(s *state.Snapshot, kind string) ([]model.Instance, error) {
		return s.Gateways(kind), s.RequireMesh()
	},
	Filter:              visibleInstances,
	Delta:               (*state.Snapshot).GatewaysSince,
	Patch:               model.PatchInstances,
	IgnoresCacheControl: true,
})

// instancesFor hides what stands for a service from a caller who may not read the service itself.
func instancesFor(find func(*state.Snapshot, string) []model.Instance) func(*state.Snapshot, *acl.Rights, string) ([]model.Instance, bool, error) {
	return func(s *state.Snapshot, rights *acl.Rights, name string) ([]model.Instance, bool, error) {
		if !rights.Allows(acl.Service, name, acl.Read) {
			return nil, true, s.RequireMesh()
		}
		return find(s, name), false, s.RequireMesh()
	}
}

// visibleMeshInstances repeats the test of instancesFor, which a delta does not pass through.
func visibleMeshInstances(rights *acl.Rights, instances []model.Instance) ([]model.Instance, bool) {
	return visible(instances, func(i model.Instance) bool {
		name := i.Service.MeshName()
		return mayReadInstance(rights, i) && (name == "" || rights.Allows(acl.Service, name, acl.Read))
	})
}
