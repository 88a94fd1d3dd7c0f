package state

import (
	"iter"
	"slices"
	"strings"

	"muster/internal/model"
)

// listing is an instance's place in the list of its service.
type listing struct {
	_       struct{} `cbor:",toarray"`
	NodeKey string
	Changed uint64 // when its node, its service or one of their checks last changed
}

var (
	// listings are keyed by folded service name, folded node name and service ID,
	// which is the order of the API's lists.
	listings = newTable[listing]("instances")
	// unlisted is keyed by folded service name and then node name, service name and
	// ID as they were spelt, since that decides who may hear of the removal.
	unlisted = newTombstones("instances.removed")
	// deltaHorizons holds, for each folded service name, the index since which
	// every removal is still in unlisted. The state's floor would also do, but it
	// overtakes any service that is quiet for a while.
	deltaHorizons = newTable[uint64]("instances.horizons")
)

// ServiceTopic is the topic of a service's instances, without their checks.
func ServiceTopic(name string) Topic { return Topic{"service", fold(name)} }

// ServiceHealthTopic is the topic of a service's instances with their checks.
func ServiceHealthTopic(name string) Topic { return Topic{"service.health", fold(name)} }

// AllInstancesTopic is the topic of every service's instances, without their checks.
func AllInstancesTopic() Topic { return Topic{"instances", ""} }

// Instances returns a service's instances with their checks, by node name and ID.
func (s *Snapshot) Instances(name string) []model.Instance {
	return s.withChecks(s.listed(join(fold(name), ""), 0))
}

// BareInstances is Instances without the checks.
func (s *Snapshot) BareInstances(name string) []model.Instance {
	return slices.Collect(s.listed(join(fold(name), ""), 0))
}

// AllInstances yields the instances of every service, without their checks.
func (s *Snapshot) AllInstances() iter.Seq[model.Instance] { return s.listed("", 0) }

// InstancesSince returns how Instances changed after an index of this history.
// It reports false if that is no longer known. See model.PatchInstances.
func (s *Snapshot) InstancesSince(name string, index uint64) ([]model.Instance, bool) {
	horizon := deltaHorizons.get(s, fold(name))
	if horizon == 0 || index < max(horizon, s.Base) || index > s.Last {
		return nil, false
	}
	prefix := join(fold(name), "")
	var delta []model.Instance
	for key, removed := range unlisted.scan(s, prefix) {
		if removed > index {
			parts := split(key)
			delta = append(delta, model.Instance{
				Node: &model.Node{Name: parts[1]}, Service: &model.Service{Name: parts[2], ID: parts[3]}, Removed: true,
			})
		}
	}
	return append(delta, s.withChecks(s.listed(prefix, index))...), true
}

func (s *Snapshot) listed(prefix string, changedAfter uint64) iter.Seq[model.Instance] {
	return func(yield func(model.Instance) bool) {
		for key, entry := range listings.scan(s, prefix) {
			if entry.Changed <= changedAfter {
				continue
			}
			id := key[strings.LastIndexByte(key, 0)+1:]
			if !yield(model.Instance{Node: s.Node(entry.NodeKey), Service: s.Service(entry.NodeKey, id)}) {
				return
			}
		}
	}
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

func listingKey(node *model.Node, service *model.Service) string {
	return join(fold(service.Name), fold(node.Name), service.ID)
}

// listInstance records that an instance is new, or that its node or service changed.
func (tx *Mutation) listInstance(node *model.Node, service *model.Service) {
	if name := fold(service.Name); deltaHorizons.get(tx.Snapshot, name) == 0 {
		deltaHorizons.put(tx, name, tx.index())
	}
	tx.touchHealth(node, service)
	tx.touch(ServiceTopic(service.Name))
	tx.touch(AllInstancesTopic())
	tx.touchAddress(service.Address)
}

// touchHealth records that something in an instance changed, if only a check.
func (tx *Mutation) touchHealth(node *model.Node, service *model.Service) {
	listings.put(tx, listingKey(node, service), listing{NodeKey: node.Key(), Changed: tx.index()})
	tx.touch(ServiceHealthTopic(service.Name))
}

// unlistInstance records that an instance is gone, or no longer has these names.
func (tx *Mutation) unlistInstance(node *model.Node, service *model.Service) {
	name := fold(service.Name)
	listings.delete(tx, listingKey(node, service))
	tx.touch(AllInstancesTopic())
	if listings.holds(tx.Snapshot, join(name, "")) {
		unlisted.bury(tx, join(name, node.Name, service.Name, service.ID))
		tx.touch(ServiceTopic(name))
		tx.touch(ServiceHealthTopic(name))
		return
	}
	deltaHorizons.delete(tx, name)
	tx.retire(ServiceTopic(name))
	tx.retire(ServiceHealthTopic(name))
	tx.release(ServiceChecksTopic(name))
}

// raiseDeltaHorizons comes before the tombstones through an index are collected.
func (tx *Mutation) raiseDeltaHorizons(through uint64) {
	for _, key := range unlisted.through(tx.Snapshot, through) {
		name := split(key)[0]
		if horizon := deltaHorizons.get(tx.Snapshot, name); horizon != 0 {
			deltaHorizons.put(tx, name, max(horizon, unlisted.get(tx.Snapshot, key)))
		}
	}
}
