package state

import (
	"iter"
	"slices"

	"muster/internal/model"
)

// byServiceName holds every instance.
var byServiceName = newInstanceIndex("instances", Topic{"service", ""}, Topic{"service.health", ""})

// ServiceTopic is the topic of a service's instances, without their checks.
func ServiceTopic(name string) Topic { return byServiceName.topic(fold(name)) }

// ServiceHealthTopic is the topic of a service's instances with their checks.
func ServiceHealthTopic(name string) Topic { return byServiceName.healthTopic(fold(name)) }

// AllInstancesTopic is the topic of every service's instances, without their checks.
func AllInstancesTopic() Topic { return Topic{"instances", ""} }

// Instances returns a service's instances with their checks, by node name and ID.
func (s *Snapshot) Instances(name string) []model.Instance {
	return s.withChecks(byServiceName.members(s, fold(name)))
}

// BareInstances is Instances without the checks.
func (s *Snapshot) BareInstances(name string) []model.Instance {
	return slices.Collect(byServiceName.members(s, fold(name)))
}

// AllInstances yields the instances of every service, without their checks.
func (s *Snapshot) AllInstances() iter.Seq[model.Instance] { return byServiceName.listed(s, "", 0) }

// InstancesSince returns how Instances changed after an index of this history.
// It reports false if that is no longer known. See model.PatchInstances.
func (s *Snapshot) InstancesSince(name string, index uint64) ([]model.Instance, bool) {
	return byServiceName.since(s, fold(name), index)
}

func (s *Snapshot) withChecks(instances iter.Seq[model.Instance]) []model.Instance {
	var list []model.Instance
	for instance := range instances {
		key := instance.Node.Key()
		instance.Checks = append(s.checksOf(key, ""), s.checksOf(key, instance.Service.ID)...)
		list = append(list, instance)
	}
	return list
}

// listInstance records that an instance is new, or that its node or service changed.
func (tx *Mutation) listInstance(node *model.Node, service *model.Service) {
	byServiceName.add(tx, fold(service.Name), node, service)
	tx.listInMesh(node, service)
	tx.touch(AllInstancesTopic())
	tx.touchAddress(service.Address)
}

// touchHealth records that something in an instance changed, if only a check.
func (tx *Mutation) touchHealth(node *model.Node, service *model.Service) {
	byServiceName.touchHealth(tx, fold(service.Name), node, service)
	if x, group := tx.meshGroup(service); x != nil {
		x.touchHealth(tx, group, node, service)
	}
}

// unlistInstance records that an instance is gone, or no longer has these names.
func (tx *Mutation) unlistInstance(node *model.Node, service *model.Service) {
	tx.touch(AllInstancesTopic())
	if byServiceName.remove(tx, fold(service.Name), node, service) {
		tx.release(ServiceChecksTopic(service.Name))
		tx.releaseVirtualIP(service.Name)
	}
	tx.unlistFromMesh(node, service)
}
